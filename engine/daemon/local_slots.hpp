#pragma once

#include <sys/types.h>

#include <vector>

#include "engine/store/store.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::daemon {

// Slots of a platform without a scheduler: runners on this machine, each in a session of its own, so that they
// outlive the daemon. Their ids read HOST:PID.
class LocalSlots {
 public:
  slurm::SubmitReply start(const slurm::Submission& submission);
  // As squeue would show it. Nothing if it was started on another login node.
  static std::optional<slurm::QueueEntry> look_up(const store::SlotRow& slot);
  // True if a runner was killed, and so may have left no record.
  bool reap();
  [[nodiscard]] bool has_children() const { return !children_.empty(); }

 private:
  std::vector<pid_t> children_;
};

}  // namespace stint::daemon
