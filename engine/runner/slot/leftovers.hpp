#pragma once

#include <map>

#include "engine/runner/slot/machine.hpp"
#include "engine/runner/slot/patience.hpp"
#include "host/process.hpp"

namespace stint::runner {

// Watches the processes that a script has left behind, which are this one's children by now.
class Leftovers {
 public:
  Leftovers(const Launch& launch, Time started, Time ended)
      : launch_(launch), duration_(ended - started), ended_(ended), next_look_(ended + kMoment), worked_(ended) {}

  // Reaps those that have ended. False once there is nothing more to wait for; `exit` then says why.
  bool are_awaited(Time now, Exit& exit);
  [[nodiscard]] bool are_surely_at_work() const { return !patience_; }
  void renew_patience(Time now) { worked_ = now; }

 private:
  // A child with its descendants.
  struct Family {
    host::Process head;
    std::vector<host::Process> all;
    bool is_filter = false;
  };

  bool reap(Time now, Exit& exit) const;
  [[nodiscard]] bool was_started_last(pid_t pid, Time now) const;
  [[nodiscard]] std::vector<Family> families() const;
  [[nodiscard]] Strings files_of(const Family& family) const;
  void add_activity(const Family& family, Time now, Signs& signs);
  void look(Time now);
  void tell_of_wait() const;
  void end_helpers(Time now) const;

  const Launch& launch_;
  Time duration_;
  Time ended_;
  Time looked_ = 0;
  Time next_look_;
  Time worked_;
  std::optional<Time> patience_ = kSecond;
  std::optional<Time> helpers_ended_;  // From then on, only the filters are waited for.
  ResultsUse use_ = ResultsUse::unknown;
  bool has_written_ = false;
  bool has_told_ = false;
  std::map<pid_t, host::Usage> usages_;
  std::map<std::string, std::optional<host::FileStamp>> stamps_;
  // These are of the last look.
  std::set<pid_t> overlapping_;
  std::set<pid_t> filters_;
  std::string open_result_;
  std::set<std::string> programs_;
  std::set<std::string> open_files_;
};

}  // namespace stint::runner
