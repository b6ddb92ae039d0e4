#pragma once

#include "engine/runner/files/workspace.hpp"
#include "engine/runner/tracking/preload.hpp"

namespace stint::runner {

// Watches one attempt's script, and works out from that what it seals.
class Observer {
 public:
  Observer(AttemptFiles& attempt_files, Workspace& workspace, const journal::Claim& claim)
      : attempt_files_(attempt_files), workspace_(workspace), claim_(claim) {}

  // Returns the files before the script.
  journal::Snapshot start(const Files& sealed_inputs, std::int64_t halt_after);
  // Empty if the attempt is not tracked.
  Preload preload;

  [[nodiscard]] Results results() const { return workspace_.results_since(before_); }
  // The files that it has been seen to write so far.
  [[nodiscard]] Strings written() const;
  // Whether the script may have started Slurm steps. True also if it is not tracked.
  [[nodiscard]] bool may_have_steps() const;
  // True if every file that the script tried to create exists, so that no inode quota can have been hit.
  [[nodiscard]] bool has_made_all_its_files() const;
  // The files to seal, some with their hashes. Throws InvalidOutput.
  Files finish();
  std::optional<journal::Writes> writes;
  // After the seal. `history` has the attempts before this one.
  void tidy_up(const journal::JobRecord& history) const;

 private:
  [[nodiscard]] Files renewed(const std::map<std::string, Time>& changed, const Files& sealed) const;
  void tell(const std::string& what_is_unseen) const;

  AttemptFiles& attempt_files_;
  Workspace& workspace_;
  const journal::Claim& claim_;
  journal::Snapshot before_;
};

}  // namespace stint::runner
