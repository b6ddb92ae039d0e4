#include "engine/remote/router.hpp"

#include "host/parallel.hpp"

namespace stint::remote {

void Router::await_changes(const host::Path& job_folder) const {
  if (clusters_.empty() || job_folder.parent_path().parent_path() != layout_.jobs()) return;
  const auto job = job_folder.filename().string();
  if (auto* cluster = cluster_of_(job); cluster != nullptr && cluster->has_sent_changes_to(job)) cluster->flush();
}

// Keeps changes in order across machines, so that a dropped link, like a crash, loses only the last ones.
void Router::flush_all() const {
  for (auto* cluster : clusters_) cluster->flush();
}

std::optional<std::string> Router::read_file(const host::Path& path) {
  await_changes(path.parent_path());
  return host::read_file(path);
}

Strings Router::list_folder(const host::Path& path) {
  await_changes(path);
  return host::list_folder(path);
}

void Router::write_file(const host::Path& path, std::string_view content, host::Durability durability) {
  flush_all();
  host::write_file(path, content, durability);
}

// They go side by side, since each waits for several syncs.
std::vector<char> Router::create_files(const std::vector<host::FileText>& files) {
  constexpr int kThreads = 8;
  std::vector<char> created(files.size());
  host::in_parallel(files.size(), kThreads, [&](std::size_t i) {
    created[i] = static_cast<char>(host::create_file(files[i].path, files[i].content));
  });
  return created;
}

bool Router::create_file(const host::Path& path, std::string_view content) {
  flush_all();
  return host::create_file(path, content);
}

void Router::remove_file(const host::Path& path) {
  flush_all();
  host::remove_file(path);
}

}  // namespace stint::remote
