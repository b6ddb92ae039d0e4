#pragma once

#include "engine/runner/files/attempt_files.hpp"

// The point inside a job that its next attempt goes on from.
namespace stint::runner {

// Records a call of stint_checkpoint.
void add_checkpoint(AttemptFiles& attempt_files, const Strings& paths);
// After stint_continue, all that the attempt has written becomes the checkpoint. False if that is no progress.
bool keep_leg(AttemptFiles& attempt_files);

// Copies its files, and then makes it the job's checkpoint. Throws InvalidOutput if one changes meanwhile.
void keep_checkpoint(AttemptFiles& attempt_files, const journal::Checkpoint& checkpoint, const Files& new_files);
// Puts its files back. Nothing if there is none that holds.
std::optional<journal::Checkpoint> restore_checkpoint(AttemptFiles& attempt_files,
                                                      const std::vector<journal::SealRef>& parents);
void drop_checkpoint(AttemptFiles& attempt_files);

}  // namespace stint::runner
