#pragma once

#include "host/files.hpp"

// The umask says what the user's group may do. Everyone else is kept out, whatever it says.
namespace stint::host {

// For every file that this process and its children make from now on. Call it before any thread starts.
void forbid_writing_by_others();

// Makes the folder, or closes one that exists. True if others could enter it until now.
bool make_private_folder(const Path& path);

}  // namespace stint::host
