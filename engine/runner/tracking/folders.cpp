#include "engine/runner/tracking/folders.hpp"

#include <fnmatch.h>

#include "base/paths.hpp"
#include "host/glob.hpp"
#include "spec/glob_overlap.hpp"

namespace stint::runner {

CampaignFolders::CampaignFolders(const journal::Order& order) {
  const auto add = [&](const host::Path& folder) {
    if (folder.has_relative_path()) roots_.try_emplace(real(folder / "."), folder);
  };
  add(order.work_dir);
  add(order.root_dir);
  // It usually holds the root dir, whose links have just been resolved.
  const auto root = real_folders_.find(order.root_dir);
  const bool is_above =
      root != real_folders_.end() && root->first == root->second && root->first.parent_path() == order.aside_dir;
  aside_dir_ = is_above || order.aside_dir.empty() ? order.aside_dir : real(host::Path(order.aside_dir) / ".");
  for (const auto* globs : {&order.files.restarts, &order.files.outputs, &order.files.state}) {
    for (const auto& glob : *globs) add(host::Path(fixed_start(host::whole_glob(order.work_dir, glob))).parent_path());
  }
  for (const auto& glob : order.files.ignored) {
    const auto name = glob.ends_with('/') ? glob.substr(0, glob.size() - 1) : glob;
    Strings patterns;
    if (stint::contains(name, "/")) {
      const auto whole = host::whole_glob(order.work_dir, name);
      const auto folder = host::Path(fixed_start(whole)).parent_path();
      patterns.push_back(host::escape_glob(real(folder / ".")) +
                         whole.substr(host::escape_glob(folder.string()).size()));
    } else {
      for (const auto& own : real_roots()) {
        for (const char* depth : {"/", "/*/"}) patterns.push_back(host::escape_glob(own) + depth + name);
      }
    }
    for (const auto& pattern : patterns) ignored_.insert(ignored_.end(), {pattern, pattern + "/*"});
  }
}

Strings CampaignFolders::real_roots() const {
  Strings roots;
  for (const auto& [root, spelling] : roots_) roots.push_back(root);
  return roots;
}

bool CampaignFolders::is_ignored(const std::string& path) {
  const auto whole = ignored_.empty() ? path : real(path);
  return std::ranges::any_of(ignored_,
                             [&](const auto& each) { return ::fnmatch(each.c_str(), whole.c_str(), 0) == 0; });
}

bool CampaignFolders::contains(const std::string& real) const {
  return std::ranges::any_of(roots_, [&](const auto& root) { return real.starts_with(root.first + "/"); });
}

std::string CampaignFolders::real(const host::Path& path) {
  const auto [folder, is_new] = real_folders_.try_emplace(path.parent_path());
  if (is_new) {
    std::error_code unresolved;
    folder->second = std::filesystem::canonical(folder->first, unresolved);
    if (unresolved) folder->second = std::filesystem::weakly_canonical(folder->first, unresolved);
    if (unresolved) folder->second = folder->first;
  }
  return path.filename() == "." ? folder->second : folder->second / path.filename();
}

std::string CampaignFolders::spelled(const std::string& real) const {
  if (const auto known = spellings_.find(real); known != spellings_.end()) return known->second;
  for (const auto& [root, spelling] : roots_) {
    if (real.starts_with(root + "/")) return spelling + real.substr(root.size());
  }
  return real;
}

std::string kind_of_file(std::string path) {
  std::erase_if(path, [](char c) { return c >= '0' && c <= '9'; });
  return path;
}

}  // namespace stint::runner
