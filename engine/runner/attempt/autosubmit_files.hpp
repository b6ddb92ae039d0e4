#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// What templates that were written for Autosubmit expect to find of a job in the log dir. stint never reads these
// files. For a job of stint's own dialect, it does nothing.
class AutosubmitFiles {
 public:
  AutosubmitFiles(AttemptFiles& attempt_files, int fail_count)
      : attempt_files_(attempt_files), stem_(attempt_files.order.autosubmit_stem), fail_count_(fail_count) {}

  void start(const journal::JobRecord& history, Time started);
  // Before the seal, so that no child can start ahead of the marker. A second call corrects the first.
  void end(bool is_completed);

 private:
  void copy_log(int attempt, int fail_count);

  AttemptFiles& attempt_files_;
  const std::string& stem_;
  int fail_count_;
  Time started_ = 0;
};

}  // namespace stint::runner
