#pragma once

#include "engine/runner/keeper.hpp"

// The point inside a job that its next attempt goes on from.
namespace stint::runner {

// Records a call of stint_checkpoint.
void add_checkpoint(Keeper& keeper, const Strings& paths);
// Copies its files, and then makes it the job's checkpoint. Throws InvalidOutput if one changes meanwhile.
void keep_checkpoint(Keeper& keeper, const records::Checkpoint& checkpoint, const Files& new_files);
// Puts its files back. Nothing if there is none that holds.
std::optional<records::Checkpoint> restore_checkpoint(Keeper& keeper, const std::vector<records::SealRef>& parents);
void drop_checkpoint(Keeper& keeper);

}  // namespace stint::runner
