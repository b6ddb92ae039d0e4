#pragma once

#include "engine/journal/layout.hpp"

// What stint keeps in the user's home folder, which all login nodes share and no purge reaches.
namespace stint {

// Empty if neither XDG_STATE_HOME nor HOME is set.
std::filesystem::path state_folder();
// The name that a run directory goes by there.
std::string key_of(const journal::Layout& layout);

// Empty where there is no state folder.
std::filesystem::path second_copy_of(const journal::Layout& layout);
// Makes the second copy's folder, replacing one that a deleted campaign has left. Empty if it cannot be made.
std::filesystem::path make_second_copy(const journal::Layout& layout);
// Whether the second copy shows that a job of this campaign has finished.
bool has_copied_journals(const journal::Layout& layout);
// Brings back the id, the frozen workflow and the users' decisions, if a purge has taken them and left folders.
void restore_own_files(const journal::Layout& layout);

}  // namespace stint
