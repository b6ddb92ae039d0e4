#include "engine/plan/turns.hpp"

#include <algorithm>

namespace stint::plan {

std::optional<SlotId> Turns::next_after(const std::vector<SlotId>& present) const {
  const auto own = std::ranges::find_if(present, [&](SlotId id) { return lengths_.contains(id); });
  if (lengths_.size() < most_ && (own == present.end() || has_spare_chain_)) return std::nullopt;
  if (own != present.end()) return *own;
  return std::ranges::min_element(lengths_, {}, [](const auto& chain) { return chain.second; })->first;
}

void Turns::add(SlotId id, std::optional<SlotId> after, bool had_to_wait) {
  // One chain is split for each plan, since each split changes who is a head.
  if (!after && had_to_wait) has_spare_chain_ = false;
  const int before = after ? lengths_.extract(*after).mapped() : 0;
  lengths_[id] = before + 1;
}

}  // namespace stint::plan
