#pragma once

#include "transfer/folder.hpp"

// A file of an archive is never overwritten. It goes to the folder of replaced files, which has a manifest of its own.
namespace stint::transfer {

struct Displaced {
  std::string name;
  Stamp stamp;
  std::optional<Digest> digest;
};

// Moves those aside that still have their stamps, and takes them out of the archive's manifest. Returns their names.
Strings set_aside(Folder& archive, const std::vector<Displaced>& files);

// The names that a file in the folder of replaced files may have had: all but the first version get a number.
Strings former_names(const std::string& name);

}  // namespace stint::transfer
