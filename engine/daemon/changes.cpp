#include "engine/daemon/changes.hpp"

namespace stint::daemon {
namespace {

// The maker's child that has removed the file, if any. Nothing for a reader in the same chunk, which plainly needs it
// made again. An archive, or a job that gathers chunks, may be meant to take what a step such as gzip made of it.
std::optional<std::string> who_has_removed(JobTable& table, const Change& change, const std::string& path) {
  const auto& graph = table.graph;
  if (!table.campaign.declares(change.reader).archive &&
      graph.place(change.reader).chunk == graph.place(change.maker).chunk)
    return std::nullopt;
  for (const auto& child : graph.children(change.maker)) {
    const auto seal = table.ledger.seal(graph.name(child.job));
    if (seal && std::ranges::binary_search(seal->snapshot.removed, path)) return graph.name(child.job);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> who_may_have_changed(JobTable& table, const Change& change, const std::string& path) {
  constexpr Time kClocksApart = 60 * kSecond;
  const auto& [maker, seal, reader, descendants] = change;
  const auto* listed = find_file(seal.snapshot.files, path);
  if (listed == nullptr) return std::nullopt;
  const auto& sealed = *listed;
  const auto now = table.sites.host_of(maker).stamp_of(path);
  if (!now) return who_has_removed(table, change, path);
  if (now->size == sealed.size && now->modified_ns == sealed.modified_ns) return std::nullopt;
  const bool is_cut_short = now->inode == sealed.inode && now->size < sealed.size;
  // An older file that was moved into place keeps its mtime, which then does not date the change.
  const bool is_older_file = now->inode != sealed.inode && now->modified_ns < sealed.modified_ns;
  const Time changed = now->modified_ns / 1'000'000;
  const auto& campaign = table.campaign;
  std::optional<std::string> suspect;
  for (const JobId job : descendants) {
    if (job == reader || campaign.declares(job).only_archives ||
        (is_cut_short && campaign.lanes().lane_of(job) == campaign.lanes().lane_of(maker)))
      continue;
    for (const auto& attempt : table.ports.store.attempts(table.graph.name(job))) {
      const auto ran_then = [&](Time apart) {
        return attempt.started - apart <= changed && changed <= attempt.ended.value_or(changed) + apart;
      };
      if (ran_then(0)) return attempt.job;
      // A job that declares no files is the likelier to have changed another's.
      if (attempt.outcome == "completed" &&
          (is_older_file || (!campaign.declares(job).files() && ran_then(kClocksApart))))
        suspect = attempt.job;
    }
  }
  if (table.was_attended_since(seal.sealed)) return "somebody";
  return suspect;
}

std::int64_t accept_changes(JobTable& table, const journal::Request& request) {
  std::map<std::pair<std::string, int>, std::vector<journal::FileRecord>> by_record;
  for (const auto& file : request.files) by_record[{file.job, file.attempt}].push_back(file.found);
  std::int64_t count = 0;
  for (const auto& [listing, files] : by_record) {
    const auto& [name, attempt] = listing;
    const auto job = table.graph.find(name);
    const auto record = table.ledger.read(name);
    const auto listed = !record.seal ? record.attempt(attempt).before.value_or(journal::Snapshot{}).files
                        : record.seal->attempt == attempt ? record.seal->snapshot.files
                                                          : std::vector<journal::FileRecord>{};
    const auto changed = std::ranges::count_if(files, [&](const journal::FileRecord& file) {
      const auto* old = find_file(listed, file.path);
      return old != nullptr && old->sha256 != file.sha256;
    });
    if (!job || changed == 0) continue;
    table.append(*job, journal::Accepted{attempt, files, request.by, request.why});
    table.refresh(*job);
    count += changed;
  }
  return count;
}

}  // namespace stint::daemon
