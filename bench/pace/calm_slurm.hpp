#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/journal/ledger.hpp"
#include "tests/simulation/world.hpp"

namespace stint::simulation {

double cpu_seconds();

// A Slurm without faults or a limit on nodes, whose jobs leave the records that runners would. It has no threads and
// forgets what is old, so it can play a campaign of months.
class CalmSlurm {
 public:
  CalmSlurm(World& world, const Campaign& campaign);

  // What it has used itself, which is no cost of the daemon's.
  double own_cpu_seconds = 0;

 private:
  struct Job {
    std::string name;
    std::string token;
    std::string first;
    std::set<std::string> after;  // Those that have yet to end.
    std::string_view state = "PENDING";
  };

  host::CommandResult answer(const host::Command& command);
  std::string submit(const host::Command& command);
  void later(Time delay, std::function<void()> action);
  void start(const std::string& id);
  void finish(const std::string& id, const std::string& name);
  void end(const std::string& id);

  World& world_;
  const Campaign& campaign_;
  SimulatedHost host_{world_};
  journal::Ledger ledger_;
  std::map<std::string, Job> jobs_;
  std::vector<bool> is_sealed_;
  int last_id_ = 0;
};

}  // namespace stint::simulation
