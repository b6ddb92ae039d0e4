#pragma once

#include "engine/daemon/engine.hpp"
#include "tests/simulation/cluster.hpp"
#include "tests/simulation/user.hpp"

namespace stint::simulation {

// One campaign: the real engine and runner, on a modelled Slurm and file system. It checks its invariants at each step.
class Simulation {
 public:
  // With a design, it has no faults but those that the caller makes. Without, the seed chooses both.
  Simulation(std::uint64_t seed, Broken broken, bool is_traced, std::optional<Design> design = {});
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() { world.timeline.kill_all(); }

  void start_daemon();
  void kill_daemon();
  void lose_database();
  // Deletes the records in the run directory that are older than `age`.
  void purge_scratch(Time age);
  // Until the condition holds, which it returns. It gives up at a violation, or after an hour.
  bool run_until(const std::function<bool()>& condition);
  // To the campaign's end, with the seed's faults, and then checks the results.
  void run();

  [[nodiscard]] store::Store& store() { return *store_; }
  [[nodiscard]] bool has_ended() const { return end.has_value() && cluster.is_idle(); }

  World world;
  Model model;
  Cluster cluster;
  User user{world, model};
  std::optional<daemon::Standing> end;
  bool has_second_copy = true;

 private:
  std::shared_ptr<const Campaign> campaign();
  void serve(int lease, store::Store& store);
  void drive(int lease, store::Store& store, host::Host& host);
  void disturb();

  std::shared_ptr<const Campaign> campaign_;
  std::shared_ptr<store::Store> store_;
  Timeline::Handle daemon_;
  int lease_ = 0;
  std::map<int, Time> frozen_until_;  // By lease.
  bool is_scripted_;
};

}  // namespace stint::simulation
