#pragma once

#include <set>

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// The files that a job declares: what was there before an attempt, and what it has made.
class Workspace {
 public:
  explicit Workspace(AttemptFiles& attempt_files);

  // What the job's globs match now.
  [[nodiscard]] Files declared_files() const;
  // Whether those could be all of the job's files, perhaps among other jobs'.
  [[nodiscard]] bool has_every_file() const;

  // The checkpoint's files count as this attempt's own, and so do earlier attempts' calls of stint_declare.
  void resume(const journal::Checkpoint& checkpoint, const journal::JobRecord& history);
  // What a later attempt needs to roll this one back. It copies the files that the job may overwrite, unless the
  // preloaded library will.
  journal::Snapshot snapshot_before(const Files& inputs, bool is_in_sight);
  // The files to seal. Throws InvalidOutput if a glob lacks its own. It notes in `writes` what was not seen.
  Files made_since(const journal::Snapshot& before_script, std::optional<journal::Writes>& writes);
  // Which of the files that SEAL lists exist now, and whether that is all of them.
  [[nodiscard]] Results results_since(const journal::Snapshot& before_script) const;

  std::set<std::string> resumed;
  Files verified;  // Files from before the script, with their stamps and hashes.

 private:
  enum class Role { state, restart, output };
  struct Pattern {
    std::string glob;
    Role role = Role::output;
    Expected expected;
    bool takes_unchanged = false;
  };

  void add_declarations(int attempt, bool is_optional);
  [[nodiscard]] Files files_of(const Pattern& pattern) const;
  void check_count(const Pattern& pattern, const Files& all, const Files& made) const;

  AttemptFiles& attempt_files_;
  std::vector<Pattern> patterns_;
  Files originals_;  // The resumed files as they were before the job, should it have to start again.
};

// Records a call of stint_declare.
void declare(AttemptFiles& attempt_files, const Strings& paths, bool is_restart);

// For an attempt that ends without a seal, so that a later rollback takes nothing that others have written since.
void record_what_is_left(AttemptFiles& attempt_files);

// An attempt's snapshot before its script, with what the script has declared since.
std::optional<journal::Snapshot> snapshot_with_declarations(AttemptFiles& attempt_files, int attempt);

}  // namespace stint::runner
