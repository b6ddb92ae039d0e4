#pragma once

#include "engine/runner/files/attempt_files.hpp"

// RECOVERY.CHECKPOINTS: the sets of files that a model writes without telling stint.
namespace stint::runner {

// The globs that match the sets of all times.
Strings any_time(const Strings& globs);
// The name of the set that the file belongs to, if any.
std::optional<std::string> time_of(const AttemptFiles& attempt_files, const std::string& path);

// Whether the attempt has left a set that is newer than the job's checkpoint, and may be complete. It reads no file.
bool may_have_new_checkpoint(AttemptFiles& attempt_files, bool stopped_cleanly);

// Makes the newest complete set that `attempt` left the job's checkpoint. False if there is no new one.
// `passes` runs the section's own check on a set.
bool take_own_checkpoint(AttemptFiles& attempt_files, const journal::Attempt& attempt,
                         const std::vector<journal::SealRef>& parents,
                         const std::function<bool(const std::string& time)>& passes);

}  // namespace stint::runner
