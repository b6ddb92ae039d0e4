#include "engine/journal/lineage.hpp"

#include <unordered_set>

namespace stint::journal {

namespace {

constexpr Time kClocksApart = 60 * kSecond;

}  // namespace

bool is_rewritten_in_lane(Ledger& ledger, const std::string& job, const std::string& path) {
  for (auto next = ledger.read(job).next(); !next.empty();) {
    const auto record = ledger.read(next);
    if (!record.seal) {
      return std::ranges::any_of(record.attempts, [&](const Attempt& attempt) {
        return attempt.before && find_file(attempt.before->files, path) != nullptr;
      });
    }
    if (find_file(record.seal->snapshot.files, path) != nullptr) return true;
    next = record.next();
  }
  return false;
}

const Seal& Lineage::seal_of(const std::string& job) {
  const auto [entry, is_new] = seals_.try_emplace(job);
  if (is_new) entry->second = ledger_.seal(job).value_or(Seal{});
  return entry->second;
}

Strings Lineage::search(Strings from, const std::string& wanted, Time since) {
  std::unordered_set<std::string> seen(from.begin(), from.end());
  for (std::size_t next = 0; next < from.size(); ++next) {
    if (since == 0 && seen.contains(wanted)) break;
    const auto& seal = seal_of(from[next]);
    if (from[next] == wanted || seal.sealed < since) continue;
    for (const auto& parent : seal.snapshot.parents) {
      if (seen.insert(parent.job).second) from.push_back(parent.job);
    }
  }
  return from;
}

bool Lineage::is_ancestor(const std::string& job) {
  const auto [entry, is_new] = is_ancestor_.try_emplace(job);
  if (is_new) entry->second = std::ranges::count(search(parents_, job, 0), job) > 0;
  return entry->second;
}

bool Lineage::has_sealed(const FileRecord& file) {
  return std::ranges::any_of(search(parents_, {}, file.modified_ns / 1'000'000 - kClocksApart), [&](const auto& job) {
    const auto* sealed = find_file(seal_of(job).snapshot.files, file.path);
    return sealed != nullptr && sealed->size == file.size && sealed->modified_ns == file.modified_ns;
  });
}

std::optional<Lineage::Version> Lineage::newer_version(const std::string& maker, const std::string& path) {
  const Time since = seal_of(maker).sealed - kClocksApart;
  std::optional<Version> newest;
  for (const auto& job : search(parents_, maker, since)) {
    const auto* file = find_file(seal_of(job).snapshot.files, path);
    const auto& older = newest ? newest->job : maker;
    if (file != nullptr && job != older && std::ranges::count(search({job}, older, since), older) > 0)
      newest = {job, seal_of(job).attempt, *file};
  }
  return newest;
}

std::optional<Lineage::Version> Lineage::last_version(const std::string& path, Time since) {
  std::optional<Version> last;
  for (const auto& job : search(parents_, {}, std::max<Time>(since - kClocksApart, 1))) {
    const auto& seal = seal_of(job);
    const auto* file = find_file(seal.snapshot.files, path);
    if (file != nullptr && (!last || seal.sealed > seal_of(last->job).sealed)) last = {job, seal.attempt, *file};
  }
  return last;
}

}  // namespace stint::journal
