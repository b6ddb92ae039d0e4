#pragma once

#include <deque>

#include "engine/daemon/slot_table.hpp"

namespace stint::daemon {

// What one look at a scheduler has shown of a campaign's slots.
class Queue {
 public:
  explicit Queue(const SlotTable& slots) : slots_(&slots) {}

  // Passes over the jobs of other campaigns.
  void add(std::vector<slurm::QueueEntry> found);

  [[nodiscard]] const slurm::QueueEntry* of(SlotId id) const;
  // It also finds a slot that the database does not know.
  [[nodiscard]] const slurm::QueueEntry* with_token(std::string_view token) const;
  // The ids of pending jobs that are no slot's, the newest first.
  [[nodiscard]] Strings strays(const std::string& cluster) const;

 private:
  const SlotTable* slots_;
  std::deque<std::vector<slurm::QueueEntry>> entries_;              // The members below point into it.
  std::vector<std::pair<SlotId, const slurm::QueueEntry*>> known_;  // Sorted.
  std::map<std::string_view, const slurm::QueueEntry*> unknown_;    // By token.
  std::vector<const slurm::QueueEntry*> twins_;
};

}  // namespace stint::daemon
