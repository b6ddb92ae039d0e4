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
  // Before the seal, so that no child can start ahead of the marker.
  void complete();
  // Also after `complete`, if the seal was refused.
  void fail();

 private:
  bool copy_log(int attempt, int fail_count);
  void note_end();

  AttemptFiles& attempt_files_;
  const std::string& stem_;
  int fail_count_;
  Time started_ = 0;
  bool has_marked_ = false;
};

}  // namespace stint::runner
