#include "engine/remote/router.hpp"

#include "host/parallel.hpp"

namespace stint::remote {

Cluster* Router::owner_of(const host::Path& job_folder) const {
  const bool is_job = !clusters_.empty() && job_folder.parent_path().parent_path() == layout_.jobs();
  return is_job ? cluster_of_(job_folder.filename()) : nullptr;
}

host::Path Router::there(const Cluster& cluster, const host::Path& path) const {
  return cluster.layout.root / path.lexically_relative(layout_.root);
}

void Router::await_changes(const host::Path& job_folder) const {
  if (auto* cluster = owner_of(job_folder); cluster != nullptr && cluster->has_sent_changes_to(job_folder.filename()))
    cluster->flush();
}

// So that a dropped link is like a crash: of all changes, anywhere, the first so many have been made.
void Router::flush_all_but(const Cluster* cluster) const {
  for (auto* other : clusters_) {
    if (other != cluster) other->flush();
  }
}

std::optional<std::string> Router::read_file(const host::Path& path) {
  await_changes(path.parent_path());
  return host::read_file(path);
}

Strings Router::list_folder(const host::Path& path) {
  await_changes(path);
  return host::list_folder(path);
}

std::optional<host::FileStamp> Router::stamp_of(const host::Path& path) {
  await_changes(path.parent_path());
  return host::stamp_of(path);
}

void Router::write_file(const host::Path& path, std::string_view content, host::Durability durability) {
  auto* cluster = owner_of(path.parent_path());
  flush_all_but(cluster);
  if (cluster != nullptr) return cluster->write_file(there(*cluster, path), content, durability);
  host::write_file(path, content, durability);
  // Both the daemon and the job's runners read this one.
  const bool is_mark = !clusters_.empty() && path.parent_path().parent_path() == layout_.redone();
  cluster = is_mark ? cluster_of_(path.filename()) : nullptr;
  if (cluster != nullptr) cluster->write_file(there(*cluster, path), content, durability);
}

// The writes here go side by side, since each waits for several syncs.
void Router::write_files(const std::vector<host::FileText>& files) {
  constexpr int kThreads = 8;
  std::vector<const host::FileText*> here;
  for (const auto& file : files) {
    auto* cluster = owner_of(file.path.parent_path());
    cluster != nullptr ? cluster->write_file(there(*cluster, file.path), file.content, host::Durability::synced)
                       : here.push_back(&file);
  }
  host::in_parallel(here.size(), kThreads, [&](std::size_t i) {
    host::write_file(here[i]->path, here[i]->content, host::Durability::synced);
  });
}

bool Router::create_file(const host::Path& path, std::string_view content) {
  auto* cluster = owner_of(path.parent_path());
  flush_all_but(cluster);
  return cluster != nullptr ? cluster->create_file(there(*cluster, path), content) : host::create_file(path, content);
}

void Router::remove_file(const host::Path& path) {
  auto* cluster = owner_of(path.parent_path());
  if (cluster != nullptr && !cluster->is_open(path.parent_path().filename()) && !host::stamp_of(path)) return;
  flush_all_but(cluster);
  cluster != nullptr ? cluster->remove_file(there(*cluster, path)) : host::remove_file(path);
}

}  // namespace stint::remote
