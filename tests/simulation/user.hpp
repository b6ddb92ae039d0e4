#pragma once

#include "engine/journal/ledger.hpp"
#include "engine/store/store.hpp"
#include "tests/simulation/model.hpp"

namespace stint::simulation {

// Gives commands at any moment, and takes each back, so that the campaign must still complete.
class User {
 public:
  User(World& world, Model& model) : world_(world), model_(model), ledger_(host_, model.layout) {}

  void maybe_act();
  [[nodiscard]] bool is_busy() const { return is_busy_; }

  // These wait for the answer, so they are for a process.
  journal::Answer send(const journal::Request& request);
  journal::Answer rerun(const std::string& job);
  // As the daemon's question asks: brings the purged inputs of held jobs back, and retries those. False if there is
  // none.
  bool restore_inputs();
  // The same for a job whose records are lost, which must not be one that had finished.
  bool rerun_lost_jobs(store::Store& store);

  bool wants_to_resume = false;

 private:
  void act(Fault kind, const std::string& job);
  void stop_and_resume(const std::string& job);
  void reload();
  void restore_outputs_of(const std::string& job);
  void skip_and_rerun(const std::string& job);

  World& world_;
  Model& model_;
  SimulatedHost host_{world_};
  journal::Ledger ledger_;
  bool is_busy_ = false;
};

}  // namespace stint::simulation
