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
  };

  bool reap(Time now, Exit& exit) const;
  [[nodiscard]] bool was_started_last(pid_t pid, Time now) const;
  bool is_active(const Family& family, Time interval);
  void look(Time now);

  const Launch& launch_;
  Time duration_;
  Time ended_;
  Time looked_ = 0;
  Time next_look_;
  Time worked_;
  std::optional<Time> patience_ = kSecond;
  bool were_results_in_use_ = false;
  bool are_results_done_ = false;
  std::map<pid_t, host::Usage> usages_;
  std::map<std::string, std::optional<host::FileStamp>> stamps_;
  std::string open_result_;
  std::set<std::string> programs_;
  std::set<std::string> open_files_;
};

}  // namespace stint::runner
