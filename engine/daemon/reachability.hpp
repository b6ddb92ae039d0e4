#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Takes in what the other machines have sent, and says which of them are unreachable.
class Reachability {
 public:
  explicit Reachability(JobTable& table) : table_(table) {}

  // True if one has come back.
  bool follow();
  // Keeps the plan off the machines that are down or busy.
  void cut_off();

 private:
  void tell(const remote::Cluster& cluster);

  JobTable& table_;
  std::vector<int> sessions_;
};

}  // namespace stint::daemon
