#pragma once

#include <filesystem>

#include "base/text.hpp"

// For up to a minute, an NFS client answers `stat` and "no such file" from its memory, whatever other nodes have done.
namespace stint::host {

// Makes the next look at the path see what the server has. It costs next to nothing on other file systems.
void see_afresh(const std::filesystem::path& path);
// The same for a name in a folder that has just been listed.
void see_afresh_at(int folder, const char* name);

// The folders on NFS in which this thread has looked lately, and may have left a "no such file" behind.
Strings nfs_folders_looked_into();

}  // namespace stint::host
