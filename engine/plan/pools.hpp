#pragma once

#include "engine/plan/plan.hpp"

namespace stint::plan {

// Sizes the allocations of one pool. They stand in chains: each has one at work or next in line, and others tied behind
// it.
class PoolPlan {
 public:
  // `most_slots` is the TOTALJOBS that bounds them, if any does.
  PoolPlan(const workflow::Wrapper& pool, const PoolWork& work, std::optional<int> most_slots, int lookahead);

  // For each live slot, oldest first. False for a pending one that is not needed.
  bool keeps(SlotId id, const Slot& slot, bool may_trim);
  // The next slot to submit, if more are needed. The caller then passes it to keeps().
  [[nodiscard]] std::optional<Slot> next() const;

 private:
  struct Chain {
    SlotId last = 0;
    int length = 0;
  };

  [[nodiscard]] std::int64_t missing_cores() const;

  PoolWork work_;
  std::int64_t most_cores_;
  std::int64_t cores_ = 0;  // Of a new slot.
  std::int64_t seconds_ = 0;
  std::int64_t wanted_cores_ = 0;  // Of all chains.
  std::int64_t length_ = 0;        // Of each.
  std::vector<Chain> chains_;
  std::int64_t cores_at_work_ = 0;
  std::set<SlotId> dropped_;
};

}  // namespace stint::plan
