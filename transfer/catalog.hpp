#pragma once

#include "transfer/bundle.hpp"
#include "transfer/manifest.hpp"

namespace stint::transfer {

// sha256sum can check neither links nor folders, so they have a list of their own. A link's hash is that of its text.
inline constexpr Format kTreeFormat{"links-and-folders", 1};
std::string tree_line(const std::string& name, Kind kind, unsigned mode, const Digest& digest);
// False if the archive has no such list.
bool read_tree(Folder& archive, const std::function<void(const std::string&, const Stamp&, const Digest&)>& on_entry);

// Throws unless the folder holds an archive.
void require_archive(Folder& archive);

// Where an archive keeps some of its files, going by its records.
struct Catalog {
  // Finds the newest version of each name that is `wanted`, and the version in `exact` of each name there.
  Catalog(Folder& archive, const std::function<bool(const std::string&)>& wanted, const Manifest& exact = {});
  // The file of the archive that is the entry, or holds it.
  [[nodiscard]] std::string file_of(const Entry& entry) const;

  Inventory inventory;  // Sizes are known only inside bundles.
  Bundles bundles;
  NewFolders folders;  // All, wanted or not.
  std::map<std::string, std::string> replaced;
  Strings damaged_indexes;
};

}  // namespace stint::transfer
