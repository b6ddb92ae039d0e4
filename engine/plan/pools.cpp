#include "engine/plan/pools.hpp"

#include <algorithm>

namespace stint::plan {
namespace {

constexpr std::int64_t kMostChains = 16;
constexpr std::int64_t kMostSlots = 100;

std::int64_t units_for(std::int64_t amount, std::int64_t by) {
  return (amount + by - 1) / std::max<std::int64_t>(by, 1);
}

}  // namespace

PoolPlan::PoolPlan(const workflow::Wrapper& pool, const PoolWork& work, std::optional<int> most_slots, int lookahead)
    : work_(work),
      most_cores_(std::max<std::int64_t>(pool.max_cores.value_or(0) / work.job_cores, 1) * work.job_cores) {
  if (work.cores == 0) return;
  cores_ = std::min(units_for(work.cores, work.job_cores) * work.job_cores, most_cores_);
  // No job starts this close to the pool's wall time, since it might not finish.
  const auto last_part = work.job_seconds + workflow::kPoolMargin;
  const auto longest = std::max(pool.max_seconds, last_part);
  const auto slots = units_for(work.core_seconds, cores_ * std::max(longest - last_part, work.job_seconds));
  const auto room = std::min<std::int64_t>(most_slots.value_or(kMostSlots), kMostSlots);
  const auto spare = lookahead > 0 ? 1 : 0;
  const auto chains =
      std::max<std::int64_t>(std::min({units_for(work.cores, most_cores_), slots, kMostChains, room / (1 + spare)}), 1);
  wanted_cores_ = std::min(work.cores, chains * most_cores_);
  length_ = lookahead > 0
                ? std::clamp<std::int64_t>(units_for(slots, chains) + 1, 2, std::max<std::int64_t>(room / chains, 2))
                : 1;
  // Twice the estimate, since a shorter request starts sooner, and one that is too short queues again.
  seconds_ = std::min(units_for(2 * work.core_seconds / wanted_cores_ + last_part, 60) * 60, longest);
}

// A further chain is worth its wait in the queue only if it adds a good share.
std::int64_t PoolPlan::missing_cores() const {
  const auto missing = wanted_cores_ - cores_at_work_;
  return missing > 0 && (2 * missing >= cores_at_work_ || missing >= most_cores_) ? missing : 0;
}

bool PoolPlan::keeps(SlotId id, const Slot& slot, bool may_trim) {
  const auto before = slot.after.empty() ? 0 : slot.after.front();
  const auto chain = std::ranges::find(chains_, before, &Chain::last);
  const bool is_head = chain == chains_.end();
  const bool is_useless =
      slot.is_retired || work_.cores == 0 || slot.seconds <= work_.job_seconds || dropped_.contains(before);
  const bool is_too_much =
      slot.cores > 4 * cores_ || (is_head ? cores_at_work_ >= wanted_cores_ : chain->length > length_);
  if (slot.phase == Slot::Phase::pending && (is_useless || (may_trim && is_too_much))) {
    dropped_.insert(id);
    return false;
  }
  if (slot.is_retired) return true;
  if (is_head) cores_at_work_ += slot.cores;
  (is_head ? chains_.emplace_back() : *chain) = Chain{id, is_head ? 1 : chain->length + 1};
  return true;
}

std::optional<Slot> PoolPlan::next() const {
  if (const auto missing = missing_cores(); missing > 0)
    return Slot{.seconds = seconds_,
                .cores = std::min(units_for(missing, work_.job_cores) * work_.job_cores, cores_),
                .is_pool = true};
  const auto shortest = std::ranges::min_element(chains_, {}, &Chain::length);
  if (shortest == chains_.end() || shortest->length >= length_ ||
      std::ssize(chains_) > units_for(wanted_cores_, most_cores_) * 2)
    return std::nullopt;
  return Slot{.seconds = seconds_, .after = {shortest->last}, .cores = cores_, .is_pool = true};
}

}  // namespace stint::plan
