#pragma once

#include "engine/daemon/engine.hpp"
#include "engine/daemon/links.hpp"
#include "engine/journal/lease.hpp"

namespace stint::daemon {

struct LoopOptions {
  bool once = false;
  bool resumes = false;  // It lifts a `stint stop`.
  bool tends_only = false;
  std::optional<int> max_redo;
  std::function<void(const store::Event&, const plan::Counts&)> on_event;
  // For what cannot go into the event log, such as that the disk is full.
  std::function<void(const std::string&)> on_alarm;
  bool awaits_release = true;  // Of the jobs that a user holds.
};

// Steps the engine until the campaign ends. It returns `running` after one pass or a signal, and the jobs go on.
Standing run_loop(std::unique_ptr<Campaign> campaign, const journal::Lease& lease, Links& links,
                  const LoopOptions& options);

// Has the daemon apply a user's command, or applies it if there is none. Nothing if the daemon has not come to it in
// time; the request then stays.
std::optional<journal::Answer> submit_request(const journal::Layout& layout, const journal::Request& request);

// With no daemon alive, brings the database up to date with what the runners have recorded since.
// It does nothing if that is not needed, or not possible, as for another user's campaign.
void catch_up(const journal::Layout& layout, bool may_log_in);

}  // namespace stint::daemon
