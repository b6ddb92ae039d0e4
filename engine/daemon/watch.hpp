#pragma once

#include "engine/daemon/pool_news.hpp"
#include "engine/daemon/queue.hpp"

namespace stint::daemon {

// Finds out what has happened: from the runners' notes, and from Slurm for what notes cannot say.
class Watch {
 public:
  Watch(JobTable& table, SlotTable& slots, PoolNews& pools) : table_(table), slots_(slots), pools_(pools) {}

  void read_notes();
  // A cluster's news comes in no order, so the end of its last job may overtake the record of what that job purged.
  void fetch_last_notes();
  // Call it after the commit that holds what they said.
  void drop_read_notes();

  void poll_if_due();
  // Polls within three seconds, as when a submission's outcome is unclear.
  void poll_soon();
  void poll_at_once() { next_poll_.reset(); }
  // Whether its Slurm failed the last poll.
  [[nodiscard]] bool is_silent(std::size_t site) const { return is_silent_.contains(site) && is_silent_.at(site); }
  // True for one step after a user's command has arrived, so that the command is applied before the poll.
  bool can_put_poll_off() {
    return std::exchange(has_new_request_, false) && next_poll_ && !table_.sites.is_any_busy();
  }
  // Whether a user's command may be waiting.
  bool take_sign_of_requests() { return std::exchange(has_requests_, false); }

 private:
  // False if its Slurm did not answer.
  bool poll(std::size_t site);
  [[nodiscard]] std::vector<SlotId> slots_at(std::size_t site) const;
  [[nodiscard]] std::vector<slurm::Scheduler::Submitted> missing_from(const Queue& queue,
                                                                      const std::vector<SlotId>& asked) const;
  std::optional<Queue> ask_slurm(std::size_t site, const std::vector<SlotId>& asked);
  void follow(SlotId id, const Queue& queue);
  void tell_of_waits();
  void end_slot(SlotId id, const std::string& why_empty, bool is_excused);
  void end_pool(SlotId id, const std::string& why_empty, bool is_excused);
  std::int64_t count_up(const std::string& fact, std::int64_t by = 1);
  void count_empty_slot(JobId job, const std::string& why, const store::SlotRow& slot);
  void follow_open_attempt(JobId job, const Queue& queue);
  bool heartbeat_has_stopped(const std::string& job, int attempt);
  void cancel_strays(std::size_t site, const Queue& queue);

  JobTable& table_;
  SlotTable& slots_;
  PoolNews& pools_;

  std::set<std::string> read_notes_;
  std::optional<Time> next_poll_;
  std::map<std::size_t, bool> is_silent_;  // By site.
  bool has_requests_ = true;
  bool has_new_request_ = false;
};

}  // namespace stint::daemon
