#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/plan/state.hpp"

namespace stint::plan {

// When many jobs of a section fail alike in a short time, the cause is shared: a module, a licence server, a typo.
// Their retries are then held, and one is let through now and then, until a job of the section ends well.
class Breaker {
 public:
  static constexpr std::size_t kJobs = 5;
  static constexpr Time kWindow = 600 * kSecond;
  static constexpr int kProbes = 3;

  explicit Breaker(Time first_pause) : first_pause_(first_pause) {}

  // `way` is one word for how it failed, such as its exit status. Returns the jobs that have to be held from now on.
  std::vector<JobId> note_failure(std::size_t section, JobId job, const std::string& way, Time now);
  // These return the jobs that are no longer held.
  std::vector<JobId> note_success(std::size_t section);
  std::vector<JobId> take_probes(Time now);

  [[nodiscard]] bool holds(std::size_t section, JobId job) const;
  // For a job that has ended for good.
  void forget(std::size_t section, JobId job);
  [[nodiscard]] bool will_probe() const;

  // The state as text for the store, so that failures add up across --once passes.
  [[nodiscard]] std::string save() const;
  void load(std::string_view saved);

 private:
  struct Watch {
    std::map<std::string, std::map<JobId, Time>> failures;
    std::set<JobId> held;
    bool is_open = false;
    int probes = 0;
    Time next_probe = 0;
    [[nodiscard]] bool will_probe() const { return !held.empty() && probes < kProbes; }
  };

  Time first_pause_;
  std::map<std::size_t, Watch> sections_;
};

}  // namespace stint::plan
