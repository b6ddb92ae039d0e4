#pragma once

#include <deque>

#include "engine/runner/slot/pack.hpp"
#include "tests/simulation/node.hpp"

namespace stint::simulation {

// The runners of a simulated pack. Each is a process with a Node of its own, and gets the signals that the pack gets.
class SimulatedChildren : public runner::Children {
 public:
  SimulatedChildren(World& world, Model& model, Node& of_pack) : world_(world), model_(model), of_pack_(of_pack) {}

  void start(const runner::Slot& inner, const journal::Share& share) override;
  std::pair<std::string, Result> wait() override;
  void kill_all();
  // False if none is at work.
  bool kill_one();

 private:
  struct Member {
    std::string job;
    std::unique_ptr<Node> node;
    Timeline::Handle process;
    std::optional<Result> result;
    bool is_collected = false;
  };

  World& world_;
  Model& model_;
  Node& of_pack_;
  std::deque<Member> members_;
};

}  // namespace stint::simulation
