#pragma once

#include <deque>

#include "engine/runner/pool/pool.hpp"
#include "tests/simulation/node.hpp"

namespace stint::simulation {

// The workers of one node of a simulated pool. Each job gets a process, which gets the signals that the pool gets.
class SimulatedWorkers : public runner::Workers {
 public:
  SimulatedWorkers(World& world, Model& model, Node& of_pool) : world_(world), model_(model), of_pool_(of_pool) {}

  void start(const runner::Slot& inner, const journal::Share& share) override;
  std::optional<News> wait(Time longest) override;
  // False if none is at work.
  bool kill_one();

 private:
  struct Worker {
    News news;
    std::unique_ptr<Node> node;
    Timeline::Handle process;
    bool is_collected = false;
  };

  World& world_;
  Model& model_;
  Node& of_pool_;
  std::deque<Worker> workers_;
};

}  // namespace stint::simulation
