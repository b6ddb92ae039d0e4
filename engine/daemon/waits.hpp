#pragma once

#include "engine/daemon/disk_use.hpp"
#include "engine/daemon/job_table.hpp"
#include "engine/workflow/settings/decisions.hpp"

namespace stint::daemon {

// Looks for what WAIT_FOR, BRANCH and DISK_BUDGET ask, for the jobs that wait for nothing else, and lets each through
// once that has come.
class Waits {
 public:
  explicit Waits(JobTable& table) : table_(table), disk_(table) {}

  void look();
  // Whether every job that is ready waits for room on disk.
  [[nodiscard]] bool is_out_of_room() const;

 private:
  struct Waiting {
    workflow::WaitFor rule;
    host::Path work_dir;
    std::optional<workflow::Branch> branch;
    std::optional<Time> since;
    Time next_look = 0;
    std::string what;
    std::string error;   // In its WAIT_FOR or BRANCH.
    std::string asking;  // The process of its COMMAND.
    bool has_file = false;
    bool lacks_room = false;            // All else has come, and it waits for DISK_BUDGET.
    std::optional<Time> growing_since;  // While its file grows.
  };

  static std::string note_of(const Waiting& waiting);
  Waiting& waiting_of(JobId job);
  // These give what is still awaited, and nothing once it has come.
  std::string look_for_file(JobId job, Waiting& waiting);
  std::string ask_command(JobId job, Waiting& waiting);
  void look_for(JobId job, Waiting& waiting);
  void tell(std::size_t section);

  JobTable& table_;

  DiskUse disk_;
  std::map<JobId, Waiting> waiting_;
  Time next_look_ = 0;
  Time next_measuring_ = 0;
  bool is_disk_measured_ = false;  // In the last look.
  int asking_ = 0;
};

}  // namespace stint::daemon
