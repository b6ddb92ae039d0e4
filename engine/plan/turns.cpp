#include "engine/plan/turns.hpp"

#include <algorithm>

namespace stint::plan {

Turns::Turns(const graph::Graph& graph, const Rules& rules, const State& state) : graph_(graph), state_(state) {
  for (std::size_t section = 0; section < rules.sections.size(); ++section) {
    const auto most = rules.sections[section].concurrency;
    if (!most) continue;
    auto& chains = sections_[section] = {.most = static_cast<std::size_t>(*most)};
    int heads = 0;
    for (const auto& [id, live] : state.slots) {
      if (live.phase == Slot::Phase::ending || graph.section_of(live.first) != section) continue;
      heads += is_in_line(live) ? 0 : 1;
      if (live.phase == Slot::Phase::running) chains.lengths[id] = 1;
      if (live.phase == Slot::Phase::unsure) chains.is_unsure = true;
    }
    chains.has_spare = heads < *most;
  }
}

bool Turns::is_in_line(const Slot& slot) const {
  return slot.phase == Slot::Phase::pending && std::ranges::any_of(slot.after, [&](SlotId id) {
           const auto other = state_.slots.find(id);
           return other != state_.slots.end() && other->second.phase != Slot::Phase::ending &&
                  graph_.section_of(other->second.first) == graph_.section_of(slot.first);
         });
}

// The slot to queue behind, or nothing to begin a chain. A present tie is kept where it can be, to save re-ties.
std::optional<SlotId> Turns::Chains::next_after(const std::vector<SlotId>& present) const {
  const auto own = std::ranges::find_if(present, [&](SlotId id) { return lengths.contains(id); });
  if (lengths.size() < most && (own == present.end() || has_spare)) return std::nullopt;
  if (own != present.end()) return *own;
  return std::ranges::min_element(lengths, {}, [](const auto& chain) { return chain.second; })->first;
}

void Turns::take(std::size_t section, SlotId id, const Slot& present, std::vector<SlotId>& ties) {
  if (!apply_to(section)) return;
  auto& chains = sections_.at(section);
  const auto after = chains.next_after(present.after);
  // One chain is split for each plan, since each split changes who is a head.
  if (!after && is_in_line(present)) chains.has_spare = false;
  const int before = after ? chains.lengths.extract(*after).mapped() : 0;
  chains.lengths[id] = before + 1;
  if (after && !std::ranges::binary_search(ties, *after)) ties.insert(std::ranges::upper_bound(ties, *after), *after);
}

}  // namespace stint::plan
