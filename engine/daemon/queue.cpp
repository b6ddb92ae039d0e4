#include "engine/daemon/queue.hpp"

namespace stint::daemon {
namespace {

constexpr auto kSlotOf = &std::pair<SlotId, const slurm::QueueEntry*>::first;

}  // namespace

void Queue::add(std::vector<slurm::QueueEntry> found) {
  if (found.empty()) return;
  for (const auto& entry : entries_.emplace_back(std::move(found))) {
    const auto token = slots_->token_in(entry.name);
    if (!token) continue;
    const auto id = slots_->with_token(*token);
    if (!id) {
      auto& kept = unknown_[*token];
      if (kept == nullptr || slurm::has_ended(kept->phase)) kept = &entry;
      continue;
    }
    // Should Slurm have made two jobs of one sbatch, a twin that has yet to start is a stray.
    const auto& own = slots_->row(*id).scheduler_id;
    if (entry.phase == slurm::Phase::pending && own != entry.id && slurm::is_job_id(own)) {
      twins_.push_back(&entry);
    } else {
      known_.emplace_back(*id, &entry);
    }
  }
  std::ranges::stable_sort(known_, {}, kSlotOf);
}

// If Slurm has two jobs for one slot, the first that has not ended counts.
const slurm::QueueEntry* Queue::of(SlotId id) const {
  const slurm::QueueEntry* found = nullptr;
  for (auto at = std::ranges::lower_bound(known_, id, {}, kSlotOf); at != known_.end() && at->first == id; ++at) {
    if (found == nullptr || slurm::has_ended(found->phase)) found = at->second;
  }
  return found;
}

const slurm::QueueEntry* Queue::with_token(std::string_view token) const {
  if (const auto id = slots_->with_token(token)) return of(*id);
  const auto found = unknown_.find(token);
  return found == unknown_.end() ? nullptr : found->second;
}

Strings Queue::strays(const std::string& cluster) const {
  Strings ids;
  for (const auto* twin : twins_) {
    if (twin->cluster == cluster) ids.push_back(twin->id);
  }
  for (const auto& [token, entry] : unknown_) {
    if (entry->phase == slurm::Phase::pending && entry->cluster == cluster) ids.push_back(entry->id);
  }
  std::ranges::sort(ids, std::greater{},
                    [](const std::string& id) { return std::pair(parse_integer(split(id, '_')[0]).value_or(0), id); });
  return ids;
}

}  // namespace stint::daemon
