#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Follows the batches on this machine, whose jobs leave no notes.
class PoolNews {
 public:
  explicit PoolNews(JobTable& table) : table_(table) {}

  // Call it after JobTable::load().
  void load();
  void add(int batch, const std::string& pool, std::vector<JobId> jobs);
  // Reads the batches while a pool is running. The more are open, the longer it pauses between reads.
  void read_if_due();
  // Each attempt that has been claimed so far shows in the table afterwards.
  void read_all();
  // Whether its journal can have grown only in a batch.
  [[nodiscard]] bool is_only_in_batch(JobId job) const {
    return !is_listed_.empty() && is_listed_[job] && !closed_.contains(job);
  }
  [[nodiscard]] bool has_open_batch(int batch, const std::string& pool) const;
  // Stops reusing the pool's batches, so that its jobs go into new ones when they are ordered again.
  void forget_lists(const std::string& pool);
  // No worker of that batch will touch a job's files before it claims an attempt.
  [[nodiscard]] bool is_at_rest(int batch) const {
    return !batches_.contains(batch) || batches_.at(batch).cursor.is_given_back;
  }
  // Removes those whose jobs are all packed.
  void remove_finished();
  // The jobs that an earlier daemon has ordered. Only the first call returns them.
  std::vector<JobId> take_inherited(const workflow::Wrapper& pool) { return std::exchange(inherited_[pool.name], {}); }

 private:
  struct Batch {
    std::string pool;
    std::vector<JobId> jobs;
    bool has_unknown_jobs = false;  // A reload has taken them out.
    journal::Batches::Cursor cursor;
  };

  void read(int number, Batch& batch);
  [[nodiscard]] bool is_any_at_work() const;

  JobTable& table_;
  std::map<int, Batch> batches_;
  std::vector<bool> is_listed_;
  std::set<JobId> closed_;
  std::map<std::string, std::vector<JobId>> inherited_;
  Time next_reading_ = 0;
};

}  // namespace stint::daemon
