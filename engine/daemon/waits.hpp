#pragma once

#include "engine/daemon/job_table.hpp"
#include "engine/workflow/settings/decisions.hpp"

namespace stint::daemon {

// Looks for what WAIT_FOR names, for the jobs that wait for nothing else, and lets each through once that has come.
class Waits {
 public:
  explicit Waits(JobTable& table) : table_(table) {}

  void look();

 private:
  struct Waiting {
    workflow::WaitFor rule;
    host::Path work_dir;
    std::optional<Time> since;
    Time next_look = 0;
    std::string what;
    std::string asking;  // The process of its COMMAND.
    bool has_file = false;
    std::optional<Time> seen;  // When its file was first seen to grow.
  };

  static std::string note_of(const Waiting& waiting);
  Waiting& waiting_of(JobId job);
  // These give what is still awaited, and nothing once it has come.
  std::string look_for_file(JobId job, Waiting& waiting);
  std::string ask_command(JobId job, Waiting& waiting);
  void look_for(JobId job, Waiting& waiting);
  void tell(std::size_t section);

  JobTable& table_;
  std::map<JobId, Waiting> waiting_;
  Time next_look_ = 0;
  int asking_ = 0;
};

}  // namespace stint::daemon
