#include "transfer/folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "transfer/local_folder.hpp"
#include "transfer/remote_folders.hpp"
#include "transfer/rsync.hpp"

namespace stint::transfer {

Kind kind_of_mode(unsigned mode) {
  return S_ISREG(mode) ? Kind::file : S_ISLNK(mode) ? Kind::link : S_ISDIR(mode) ? Kind::folder : Kind::other;
}

std::uint64_t Stamp::mark() const {
  // Journals hold marks, so this must not change. Each step is SplitMix64's mixing, which loses no bit.
  auto mark = static_cast<std::uint64_t>(kind);
  for (const auto field : {inode, static_cast<std::uint64_t>(size), modified_ns, changed_ns}) {
    for (const std::uint64_t factor : {0xbf58476d1ce4e5b9U, 0x94d049bb133111ebU})
      mark = (mark ^ (mark >> 30U)) * factor;
    mark = (mark ^ (mark >> 31U)) + field;
  }
  return mark;
}

Location parse_location(const std::string& text) {
  Location location{.path = text};
  if (const auto colon = end_of_host(text)) location = {text.substr(0, *colon), text.substr(*colon + 1)};
  // Either could be meant, and a purge must not rest on a guess.
  std::error_code unseen;
  if (!location.host.empty() && std::filesystem::is_directory(text, unseen))
    throw UserError(
        "{0} is a folder here, and also reads as host:path. Write ./{0} for the folder; for the host, rename the "
        "folder.",
        text);
  if (location.path.empty()) throw UserError("\"{}\" names no folder. Is a variable empty?", text);
  if (location.host.empty()) return location;
  constexpr const char* kHostCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@[]:%";
  if (text.starts_with('-') || upper(location.host).find_first_not_of(kHostCharacters) != std::string::npos ||
      location.path.starts_with(':') || location.path.starts_with("//")) {
    throw UserError("{} is not of the form host:path. For a folder of that name here, put ./ before it.", text);
  }
  // No shell reads the path, and a relative one starts at home anyway.
  if (location.path == "~" || location.path.starts_with("~/")) location.path[0] = '.';
  return location;
}

std::string Folder::address(std::string_view name) const {
  return (is_local() ? "" : location_.host + ":") + below(location_.path, name);
}

void Folder::move_aside(const std::string& name, const std::string& suffix) {
  make_folder(below(kReplacedFolder, parent_of(name)), Privacy::usual);
  move({{name, below(kReplacedFolder, name) + suffix}});
}

std::unique_ptr<Folder> open_folder(const std::string& location, const std::string& ssh_config, bool only_master) {
  auto parsed = parse_location(location);
  if (parsed.host.empty()) return std::make_unique<LocalFolder>(parsed.path);
  auto ssh = std::make_unique<Ssh>(parsed.host, ssh_config, only_master);
  const auto open = ssh->has_shell() ? open_shell_folder : open_rsync_only_folder;
  return open(std::move(ssh), std::move(parsed));
}

bool lies_inside(Folder& inner, Folder& outer) {
  if (inner.is_local() && outer.is_local()) {
    std::error_code absent;
    for (host::Path path = inner.path();; path = path.parent_path()) {
      if (path == outer.path() || std::filesystem::equivalent(path, outer.path(), absent)) return true;
      if (path == path.root_path()) break;
    }
  }
  // A second mount, or a login to a host that shares the file system, gives a folder another device but the same stamp.
  const auto top = outer.lineage();
  return !top.empty() &&
         std::ranges::any_of(inner.lineage(), [&](const Stamp& stamp) { return stamp.is_same_object(top[0]); });
}

void walk(Folder& folder, const std::string& top, const std::function<bool(const std::string&, const Stamp&)>& visit) {
  constexpr std::ptrdiff_t kFoldersAtOnce = 100;
  std::deque<std::string> waiting{top};
  Strings names;
  const auto visit_names = [&] {
    const auto stamps = folder.look(names);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (stamps[i].kind == Kind::absent) continue;
      if (visit(names[i], stamps[i]) && stamps[i].kind == Kind::folder) waiting.push_back(names[i]);
    }
    names.clear();
  };
  while (!waiting.empty()) {
    const auto end = waiting.begin() + std::min(kFoldersAtOnce, std::ssize(waiting));
    const Strings folders(waiting.begin(), end);
    waiting.erase(waiting.begin(), end);
    folder.list(folders, [&](std::string name) {
      names.push_back(std::move(name));
      if (names.size() == kBatchSize) visit_names();
    });
    visit_names();
  }
}

Strings names_in(Folder& folder, const std::string& name) {
  Strings names;
  folder.list({name}, [&](std::string found) { names.push_back(std::move(found)); });
  std::ranges::sort(names);
  return names;
}

Fetched::Fetched(Folder& folder, const Strings& names, std::int64_t bytes_per_second) : root_(folder.path()) {
  if (!folder.must_fetch(names)) return;
  root_ = copies_.emplace().path();
  if (!names.empty()) folder.fetch(names, root_, bytes_per_second);
}

void Folder::fetch(const Strings& names, const host::Path& into, std::int64_t bytes_per_second) {
  rsync({.from = address(), .to = into, .ssh = ssh(), .names = names, .bytes_per_second = bytes_per_second});
}

}  // namespace stint::transfer
