#pragma once

#include <map>

#include "engine/journal/records.hpp"
#include "host/files.hpp"

namespace stint::runner {

// A job's part of the campaign's folders: the root dir, its WORKDIR, and where its globs lead. The preloaded library
// goes by real paths, and the records by paths as the workflow spells them.
class CampaignFolders {
 public:
  explicit CampaignFolders(const journal::Order& order);

  [[nodiscard]] const host::Path& real_aside_dir() const { return aside_dir_; }
  [[nodiscard]] Strings real_roots() const;
  // SEAL.IGNORE, as patterns for fnmatch over real paths.
  [[nodiscard]] const Strings& ignored() const { return ignored_; }
  [[nodiscard]] bool is_ignored(const std::string& path);
  [[nodiscard]] bool contains(const std::string& real) const;

  // It resolves the links that lead to the file's folder.
  std::string real(const host::Path& path);
  void forget_links() { real_folders_.clear(); }
  [[nodiscard]] std::string spelled(const std::string& real) const;
  // From now on, that is how the file is spelled.
  void add_spelling(const std::string& path) { spellings_.try_emplace(real(path), path); }

 private:
  std::map<std::string, std::string, std::greater<>> roots_;  // Each comes before the folders above it.
  std::map<std::string, std::string> spellings_;
  std::map<host::Path, host::Path> real_folders_;
  Strings ignored_;
  host::Path aside_dir_;
};

// restart_0001.nc and restart_0002.nc are of one kind.
std::string kind_of_file(std::string path);

}  // namespace stint::runner
