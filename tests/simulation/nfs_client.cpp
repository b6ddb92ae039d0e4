#include "tests/simulation/nfs_client.hpp"

#include "tests/simulation/world.hpp"

namespace stint::simulation {
namespace {

constexpr Time kRememberedFor = 60 * kSecond;

// "/a", "/a/b" and "/a/b/c", for the last.
Strings steps_to(const std::string& path) {
  Strings steps;
  for (auto end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1))
    steps.push_back(path.substr(0, end));
  steps.push_back(path);
  return steps;
}

}  // namespace

NfsClient::NfsClient(World& world) : world_(world), cache_(world.next_node()) {}

void NfsClient::renew(const host::Path& path) {
  if (world_.has_had(Fault::nfs_caches) && world_.broken != Broken::renewal) see_afresh(path);
}

bool NfsClient::is_on_server(const std::string& path) const {
  const auto below = world_.files.lower_bound(path + "/");
  return path == "/" || world_.find(path) != nullptr ||
         (below != world_.files.end() && below->first.starts_with(path + "/"));
}

bool NfsClient::can_open(const std::string& path) {
  if (!world_.has_had(Fault::nfs_caches)) return true;
  for (const auto& step : steps_to(path)) {
    if (const auto known = cache_.missing.find(step); known != cache_.missing.end() && now() < known->second)
      return false;
    if (is_on_server(step)) continue;
    cache_.missing[step] = now() + kRememberedFor;
    return false;
  }
  return true;
}

std::optional<host::FileStamp> NfsClient::stamp_of(const std::string& path) {
  if (const auto known = cache_.stamps.find(path); known != cache_.stamps.end() && now() < known->second.first)
    return known->second.second;
  const auto* file = can_open(path) ? world_.find(path) : nullptr;
  if (file == nullptr) return std::nullopt;
  const host::FileStamp stamp{std::ssize(file->content), file->modified_ns, 1};
  if (world_.has_had(Fault::nfs_caches)) cache_.stamps[path] = {now() + kRememberedFor, stamp};
  return stamp;
}

void NfsClient::forget(const std::string& path) {
  if (!world_.has_had(Fault::nfs_caches)) return;
  cache_.stamps.erase(path);
  for (const auto& step : steps_to(path)) cache_.missing.erase(step);
}

NfsClient::Folder NfsClient::ask_about_folder(const host::Path& folder) {
  // A modelled folder goes with its last file, where a real one would stay and take their stamps along.
  const auto prefix = (folder / "").native();
  if (!is_on_server(folder))
    cache_.stamps.erase(cache_.stamps.lower_bound(prefix), cache_.stamps.lower_bound(folder.native() + "0"));
  if (!can_open(folder)) return Folder::missing;
  for (auto name = cache_.missing.lower_bound(prefix); name != cache_.missing.end() && name->first.starts_with(prefix);)
    name = name->first.find('/', prefix.size()) == std::string::npos ? cache_.missing.erase(name) : std::next(name);
  return Folder::on_nfs;
}

std::optional<host::Path> NfsClient::ask_about_file(const host::Path& file) {
  cache_.stamps.erase(file);
  return std::nullopt;
}

Time NfsClient::now() { return world_.timeline.now(); }

}  // namespace stint::simulation
