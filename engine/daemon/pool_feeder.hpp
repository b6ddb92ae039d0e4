#pragma once

#include "engine/daemon/dispatch.hpp"
#include "engine/daemon/pool_news.hpp"

namespace stint::daemon {

// Orders the jobs of pools, in batches, and tells the plan how much work each pool has.
class PoolFeeder {
 public:
  PoolFeeder(JobTable& table, Dispatcher& dispatcher, PoolNews& news)
      : table_(table), dispatcher_(dispatcher), news_(news) {}

  // Before each plan.
  void feed();
  // When it should be called again, though nothing has changed.
  [[nodiscard]] std::optional<Time> wake() const { return wake_; }

 private:
  using Jobs = std::set<plan::State::Rank>;

  [[nodiscard]] bool may_order(JobId job) const;
  void find_due(const workflow::Wrapper& pool, Jobs& due);
  void add_children(JobId job, Jobs& due) const;
  void write_batch(const workflow::Wrapper& pool, Jobs& due, std::size_t size);
  // False if the job is in a batch of that pool already, where the runners will find its new order.
  bool renew_order(JobId job, journal::Order order, std::map<int, std::optional<journal::Turn>>& turns);
  void weigh(const workflow::Wrapper& pool);
  void tell_of_more(const workflow::Wrapper& pool, bool has_more);
  [[nodiscard]] std::pair<host::Host*, journal::Layout> records_of(const workflow::Wrapper& pool) const;
  void wake_at(Time time) { wake_ = std::min(time, wake_.value_or(time)); }

  JobTable& table_;
  Dispatcher& dispatcher_;
  PoolNews& news_;
  std::map<const workflow::Wrapper*, Jobs> due_;
  std::map<const workflow::Wrapper*, bool> has_more_;
  std::map<const workflow::Wrapper*, plan::PoolWork> largest_;
  Time next_search_ = 0;
  std::optional<Time> wake_;
};

}  // namespace stint::daemon
