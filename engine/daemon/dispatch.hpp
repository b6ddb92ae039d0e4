#pragma once

#include "engine/daemon/local_slots.hpp"
#include "engine/daemon/watch.hpp"

namespace stint::daemon {

// The message for a request that Slurm will never accept: where it was written, Slurm's words, and the remedy.
workflow::Diagnostic refusal(const Campaign& campaign, JobId job, const slurm::SubmitReply& reply);

// Carries plans out.
class Dispatcher {
 public:
  Dispatcher(Books& books, Slots& slots, Watch& watch)
      : books_(books), slots_(slots), watch_(watch), slurm_(books.world.host) {}

  // False if Slurm could not be reached to mend its queue. Throws a UserError if it refuses a request for good.
  bool carry_out(const plan::Plan& plan);
  // False if its keys or template are wrong, which fails a job that has yet to run.
  bool write_order(JobId job);
  void reap();
  [[nodiscard]] bool has_local_runners() const { return local_.has_children(); }

 private:
  bool write_orders(const plan::Plan& plan);
  bool find_inputs(const plan::Plan& plan);
  bool retie_and_cancel(const plan::Plan& plan);
  void end_stopped_slots();
  void submit_all(const plan::Plan& plan);
  slurm::SubmitReply submit(const plan::Placement& placement);
  void pause(std::size_t section, const std::string& why);
  [[nodiscard]] Strings ids_of(const std::vector<SlotId>& slots) const;
  [[nodiscard]] Strings last_slot_of(JobId job) const;
  void mark_queued(const plan::Plan& plan);
  void publish_waits(const plan::Plan& plan);

  Books& books_;
  Slots& slots_;
  Watch& watch_;
  slurm::Client slurm_;
  LocalSlots local_;
  std::map<std::size_t, Time> pauses_;  // Each section's last pause, while Slurm keeps saying "not now".
  int unknown_errors_ = 0;
  Time updates_not_before_ = 0;
};

}  // namespace stint::daemon
