#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Keeps the forecast in the store up to date, so that reading it costs nothing.
class Forecaster {
 public:
  explicit Forecaster(JobTable& table) : table_(table) {}

  void update();

 private:
  std::vector<std::int64_t> count_most_running();
  Time awaited_time(JobId job);

  JobTable& table_;
  std::unordered_map<JobId, Time> awaited_times_;
};

}  // namespace stint::daemon
