#pragma once

#include "host/files.hpp"

// Shell patterns. A relative one starts in `base`, and its matches are spelt as it is. One that ends in a slash
// matches folders, and stands for all that is below them.
namespace stint::host {

// Regular files and symbolic links, sorted.
Strings glob_files(const Path& base, const std::string& pattern);
// The folders with no file anywhere below them, deepest first. None unless the pattern ends in a slash.
Strings glob_empty_folders(const Path& base, const std::string& pattern);

// The pattern as a whole, normal path.
std::string whole_glob(const Path& base, const std::string& pattern);
// The pattern that matches just this text.
std::string escape_glob(std::string_view text);

}  // namespace stint::host
