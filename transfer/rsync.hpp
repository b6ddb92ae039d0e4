#pragma once

#include <string>

#include "host/files.hpp"

namespace stint::transfer {

// Copies the named entries of `from` into `to`. A file appears under its name only when it is whole, and an
// interrupted one is resumed. Throws unless rsync ends well.
void rsync(const host::Path& from, const host::Path& to, const Strings& names, const std::string& bandwidth);

}  // namespace stint::transfer
