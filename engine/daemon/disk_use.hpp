#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// What the campaign's sealed files take, and what the chunks under way will add, for CONFIG.DISK_BUDGET.
class DiskUse {
 public:
  explicit DiskUse(JobTable& table) : table_(table) {}

  void measure();
  // Reserves room for the chunk that this job begins. Returns "" if it fits, and otherwise what the job waits for.
  std::string reserve(JobId job);

 private:
  void take_in(JobId job);
  [[nodiscard]] std::vector<JobId> chunk_of(JobId job) const;
  [[nodiscard]] std::int64_t reserved() const;
  void tell();

  JobTable& table_;
  std::vector<bool> is_known_;
  std::map<std::size_t, std::set<std::string>> paths_;  // By site: those that may still be there.
  std::map<std::size_t, std::int64_t> largest_;         // By section: the most that one job has written.
  std::set<JobId> under_way_;
  std::int64_t used_ = 0;
};

}  // namespace stint::daemon
