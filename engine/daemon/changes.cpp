#include "engine/daemon/changes.hpp"

namespace stint::daemon {
namespace {

// False if the list lacks the file, or has it so already.
bool amend(std::vector<records::FileRecord>& files, const records::FileRecord& now) {
  const auto file = std::ranges::find(files, now.path, &records::FileRecord::path);
  if (file == files.end() || file->sha256 == now.sha256) return false;
  auto amended = now;
  amended.is_restart = file->is_restart;
  amended.is_state = file->is_state;
  amended.is_retained = file->is_restart;  // No job could make it again.
  *file = std::move(amended);
  if (now.sha256.empty()) files.erase(file);
  return true;
}

// A job of the same chunk plainly needs the file, so for that one it is made again. An archive or a job that gathers
// chunks may be meant to take what a step such as gzip has made of it.
std::optional<std::string> who_has_removed(Books& books, const Change& change, const std::string& path) {
  const auto& graph = books.graph;
  if (!books.campaign.declares(change.reader).archive &&
      graph.place(change.reader).chunk == graph.place(change.maker).chunk)
    return std::nullopt;
  for (const auto& child : graph.children(change.maker)) {
    const auto seal = books.ledger.seal(graph.name(child.job));
    if (seal && std::ranges::binary_search(seal->snapshot.removed, path)) return graph.name(child.job);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> who_may_have_changed(Books& books, const Change& change, const std::string& path) {
  constexpr Time kClocksApart = 60 * kSecond;
  const auto& [maker, seal, reader, descendants] = change;
  const auto* listed = find_file(seal.snapshot.files, path);
  if (listed == nullptr) return std::nullopt;
  const auto& sealed = *listed;
  const auto now = books.host_of(maker).stamp_of(path);
  if (!now) return who_has_removed(books, change, path);
  if (now->size == sealed.size && now->modified_ns == sealed.modified_ns) return std::nullopt;
  const bool is_cut_short = now->inode == sealed.inode && now->size < sealed.size;
  // Its time then says nothing of when that was.
  const bool is_older_file = now->inode != sealed.inode && now->modified_ns < sealed.modified_ns;
  const Time changed = now->modified_ns / 1'000'000;
  const auto& campaign = books.campaign;
  std::optional<std::string> suspect;
  for (const JobId job : descendants) {
    if (job == reader || campaign.declares(job).only_archives ||
        (is_cut_short && campaign.lanes().lane_of(job) == campaign.lanes().lane_of(maker)))
      continue;
    for (const auto& attempt : books.world.store.attempts(books.graph.name(job))) {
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
  if (books.was_attended_since(seal.sealed)) return "somebody";
  return suspect;
}

std::int64_t accept_changes(Books& books, const records::Request& request) {
  std::map<std::pair<std::string, int>, std::vector<records::FileRecord>> by_record;
  for (const auto& file : request.files) by_record[{file.job, file.attempt}].push_back(file.found);
  std::int64_t count = 0;
  auto& ledger = books.ledger;
  for (const auto& [record, files] : by_record) {
    const auto& [job, attempt] = record;
    auto seal = ledger.seal(job);
    if (seal && seal->attempt == attempt) {
      for (const auto& file : files) {
        const auto* sealed = find_file(seal->snapshot.files, file.path);
        records::Acceptance change{file.path, sealed != nullptr ? sealed->sha256 : "", request.by, request.why};
        if (!amend(seal->snapshot.files, file)) continue;
        seal->accepted.push_back(std::move(change));
        ++count;
      }
      ledger.amend_seal(job, *seal);
    } else if (auto before = seal ? std::nullopt : ledger.snapshot(job, attempt, records::Moment::before)) {
      for (const auto& file : files) count += amend(before->files, file) ? 1 : 0;
      ledger.put_snapshot(job, attempt, records::Moment::before, *before);
    }
  }
  return count;
}

}  // namespace stint::daemon
