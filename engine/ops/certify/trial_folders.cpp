#include "engine/ops/certify/trial_folders.hpp"

#include <sys/stat.h>

#include <ranges>

#include "base/paths.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/runner/tracking/folders.hpp"
#include "engine/runner/tracking/originals.hpp"

namespace stint::ops {

namespace fs = std::filesystem;

TrialFolders::TrialFolders(const Campaign& campaign, const TrialPlan& plan)
    : store(campaign.layout.root / "trial"), run_dir_(campaign.layout.root) {
  std::set<host::Path> all;
  for (const JobId job : plan.jobs) {
    const auto files = campaign.files(job);
    std::ranges::copy(
        runner::CampaignFolders({.root_dir = files.root_dir, .work_dir = files.work_dir, .files = files.rules})
            .real_roots(),
        std::inserter(all, all.end()));
  }
  for (const auto& root : all) {
    const auto covers = [&](const host::Path& other) {
      return path_below(root, other) && (path_below(other, run_dir_) || !path_below(root, run_dir_));
    };
    if (std::ranges::none_of(roots_, covers)) roots_.insert(root);
  }
  for (const auto& marked : folders_to_mark(campaign)) all.insert(marked / kMarkersFolder);
  for (auto folder : all) {
    for (; !fs::exists(folder); folder = folder.parent_path()) new_folders_.insert(folder);
  }
  found_ = list();
}

std::map<std::string, runner::Inode> TrialFolders::list() const {
  std::map<std::string, runner::Inode> entries;
  for (const auto& root : roots_) {
    if (!fs::is_directory(root)) continue;
    for (fs::recursive_directory_iterator at(root, fs::directory_options::skip_permission_denied), end; at != end;
         ++at) {
      if (at->path() == run_dir_ || at->path() == store) {
        at.disable_recursion_pending();
      } else if (const auto inode = runner::inode_at(at->path())) {
        entries[at->path()] = *inode;
      }
    }
  }
  return entries;
}

std::int64_t TrialFolders::bytes() const {
  std::int64_t sum = 0;
  for (const auto& [path, inode] : found_) sum += S_ISREG(inode.mode) ? inode.size : 0;
  return sum;
}

Strings TrialFolders::foreign_roots() const {
  Strings roots;
  std::ranges::copy_if(roots_, std::back_inserter(roots),
                       [&](const host::Path& root) { return !path_below(root, run_dir_); });
  return roots;
}

void TrialFolders::copy() const {
  for (const auto& [path, inode] : found_) {
    const auto to = store / "found" / host::Path(path).relative_path();
    if (S_ISREG(inode.mode)) host::copy_whole(path, to);
    if (S_ISLNK(inode.mode)) host::make_link(host::link_of(path), to);
  }
}

Strings TrialFolders::changes() const {
  auto now = list();
  Strings paths;
  for (const auto& [path, was] : found_) {
    const auto is = now.extract(path);
    const auto is_same = [&](const runner::Inode& inode) {
      if (inode.mode != was.mode || S_ISDIR(was.mode)) return inode.mode == was.mode;
      return S_ISLNK(was.mode)
                 ? host::link_of(path) == host::link_of(store / "found" / host::Path(path).relative_path())
                 : inode.size == was.size && inode.modified_ns == was.modified_ns;
    };
    if (!is || !is_same(is.mapped())) paths.push_back(path);
  }
  for (const auto& [path, inode] : now) paths.push_back(path);
  std::ranges::sort(paths);
  return paths;
}

void TrialFolders::put_back(const Strings& paths, const host::Path& to) const {
  std::error_code not_empty;
  for (const auto& path : std::views::reverse(paths)) {
    const auto now = runner::inode_at(path);
    if (now && (S_ISREG(now->mode) || S_ISLNK(now->mode))) {
      host::move_aside(path, to / host::Path(path).relative_path());
    } else {
      fs::remove(path, not_empty);
    }
  }
  for (const auto& path : paths) {
    if (const auto was = found_.find(path); was != found_.end())
      put_back(path, was->second, store / "found" / host::Path(path).relative_path());
  }
}

void TrialFolders::put_back(const std::string& path, const runner::Inode& was, const host::Path& copy) {
  if (S_ISDIR(was.mode)) host::make_folder(path);
  if (S_ISREG(was.mode)) host::copy_whole(copy, path);
  if (S_ISLNK(was.mode)) host::make_link(host::link_of(copy), path);
  if (S_ISREG(was.mode)) runner::set_modified({.path = path, .modified_ns = was.modified_ns});
  if (S_ISREG(was.mode) || S_ISDIR(was.mode)) ::chmod(path.c_str(), was.mode & ALLPERMS);
}

void TrialFolders::remove_new_roots() const {
  for (const auto& folder : std::views::reverse(new_folders_)) host::remove_empty_folder(folder);
}

}  // namespace stint::ops
