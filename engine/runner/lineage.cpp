#include "engine/runner/lineage.hpp"

#include <unordered_set>

namespace stint::runner {

bool is_rewritten_in_lane(records::Ledger& ledger, const std::string& job, const std::string& path) {
  for (auto order = ledger.order(job); order && !order->next.empty(); order = ledger.order(order->next)) {
    const auto history = ledger.history(order->next);
    if (history.seal && find_file(history.seal->snapshot.files, path) != nullptr) return true;
    if (history.seal) continue;
    return std::ranges::any_of(history.attempts, [&](const records::Attempt& attempt) {
      const auto before = ledger.snapshot(order->next, attempt.number, records::Moment::before);
      return before && find_file(before->files, path) != nullptr;
    });
  }
  return false;
}

const records::Seal& Lineage::seal_of(const std::string& job) {
  const auto [entry, is_new] = seals_.try_emplace(job);
  if (is_new) entry->second = ledger_.seal(job).value_or(records::Seal{});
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

std::optional<Lineage::Version> Lineage::newer_version(const std::string& maker, const std::string& path) {
  constexpr Time kClocksApart = 60 * kSecond;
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

}  // namespace stint::runner
