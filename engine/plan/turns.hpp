#pragma once

#include "engine/plan/plan.hpp"

namespace stint::plan {

// The chains in which the slots of a section with CONCURRENT wait for each other, during one plan.
class Turns {
 public:
  Turns(const graph::Graph& graph, const Rules& rules, const State& state);

  [[nodiscard]] bool apply_to(std::size_t section) const { return sections_.contains(section); }
  // One of its slots has no id for the next to wait for.
  [[nodiscard]] bool is_unsure(std::size_t section) const {
    return apply_to(section) && sections_.at(section).is_unsure;
  }
  // It waits for another slot of its section.
  [[nodiscard]] bool is_in_line(const Slot& slot) const;
  // Puts a slot at the end of a chain, and adds the one before it to the sorted `ties`.
  void take(std::size_t section, SlotId id, const Slot& present, std::vector<SlotId>& ties);

 private:
  struct Chains {
    std::size_t most = 0;
    bool has_spare = false;
    bool is_unsure = false;
    std::map<SlotId, int> lengths;  // By each chain's last slot.

    [[nodiscard]] std::optional<SlotId> next_after(const std::vector<SlotId>& present) const;
  };

  const graph::Graph& graph_;
  const State& state_;
  std::map<std::size_t, Chains> sections_;
};

}  // namespace stint::plan
