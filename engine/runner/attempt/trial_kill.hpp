#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// Kills a job's first attempts for `stint certify`. The first is killed as its script ends, which shows what it writes.
// The second is killed halfway through its largest file, and the third through another that moves from chunk to chunk.
// Where no file was seen, they are killed after a share of the first's time.
class TrialKill {
 public:
  TrialKill(const AttemptFiles& attempt_files, const journal::JobRecord& history);

  [[nodiscard]] std::int64_t halt_after() const { return opening_; }
  void arm(Launch& script);
  // Nothing if the script has ended otherwise.
  std::optional<journal::Ending> strike(const std::optional<journal::Ending>& ending);

 private:
  [[nodiscard]] host::Path folder() const;
  [[nodiscard]] host::Path plan() const;
  void write_plan() const;

  const AttemptFiles& attempt_files_;
  int number_ = 0;  // Of the kill; 0 for none.
  std::int64_t opening_ = 0;
  Time after_ = 0;
  Time started_ = 0;
  bool has_struck_ = false;
};

}  // namespace stint::runner
