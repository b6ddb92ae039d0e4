#pragma once

#include <functional>

#include "engine/plan/state.hpp"
#include "engine/store/store.hpp"
#include "host/host.hpp"

namespace stint::remote {
class Cluster;
}

namespace stint::daemon {

// What the daemon needs from the world. A simulation gives it others.
struct Ports {
  host::Host& host;  // This machine, and every job's records.
  store::Store& store;
  std::function<Time()> now;
  std::function<void()> confirm_lease;
  std::function<void(const store::Event&, const plan::Counts&)> on_event;
  std::vector<remote::Cluster*> clusters;  // One for each site after the first.
  bool is_lasting = false;                 // More steps will follow, so an answer may be left for one of them.
  std::int64_t prompt_slots = 64;          // With more slots than this, routine news may wait for such a step.
  host::Path second_copy;                  // Empty for a user who has no state folder.
  std::size_t jobs_per_segment = 100;      // A smaller campaign is never packed.
  bool awaits_release = true;              // Of the jobs that a user holds.
};

}  // namespace stint::daemon
