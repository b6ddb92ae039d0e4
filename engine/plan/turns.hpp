#pragma once

#include "engine/plan/state.hpp"

namespace stint::plan {

// The chains in which the slots of a section with CONCURRENT wait for each other.
class Turns {
 public:
  // `heads` are the section's slots that wait for no other of them.
  Turns(int chains, int heads) : most_(static_cast<std::size_t>(chains)), has_spare_chain_(heads < chains) {}

  // The slot to wait for, if any. One that it waits for already is kept where it can be, so that re-ties are few.
  [[nodiscard]] std::optional<SlotId> next_after(const std::vector<SlotId>& present) const;
  void add(SlotId id, std::optional<SlotId> after, bool had_to_wait = false);

 private:
  std::size_t most_;
  bool has_spare_chain_;
  std::map<SlotId, int> lengths_;  // By each chain's last slot.
};

}  // namespace stint::plan
