#pragma once

#include "engine/records/ledger.hpp"
#include "tests/simulation/model.hpp"

namespace stint::simulation {

// Gives commands at any moment, and takes each back, so that the campaign must still complete.
class User {
 public:
  User(World& world, Model& model) : world_(world), model_(model), ledger_(host_, model.layout) {}

  void maybe_act();
  [[nodiscard]] bool is_busy() const { return is_busy_; }

  bool wants_to_resume = false;

 private:
  void act(Fault kind, const std::string& job);
  void stop_and_resume(const std::string& job);
  void reload();
  void skip_and_rerun(const std::string& job);
  records::Answer send(const records::Request& request);

  World& world_;
  Model& model_;
  SimulatedHost host_{world_};
  records::Ledger ledger_;
  bool is_busy_ = false;
};

}  // namespace stint::simulation
