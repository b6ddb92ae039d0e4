#pragma once

#include "engine/graph/graph.hpp"
#include "engine/records/layout.hpp"
#include "tests/simulation/world.hpp"

namespace stint::simulation {

// A random workflow, and what its scripts do: each file that a job writes is a function of the files that it reads.
class Model {
 public:
  explicit Model(World& world);

  [[nodiscard]] int revision() const;
  [[nodiscard]] std::string workflow() const;
  void learn(const graph::Graph& graph);

  struct Job {
    Strings parents;
    Strings reads;
    std::map<std::string, std::string> writes;  // With the content of an undisturbed run.
    int live_scripts = 0;
    bool was_skipped = false;
    bool is_kept_back = false;
  };
  [[nodiscard]] static std::string content(const std::string& job, const std::string& path, const std::string& inputs);

  void script_starts(const std::string& job);
  // Damages a restart that some job has yet to check.
  void maybe_rot();
  void check_results();
  [[nodiscard]] bool is_sealed(const std::string& job) const {
    return world_.find(layout.job(job) / "seal.json") != nullptr;
  }
  [[nodiscard]] bool has_open_claim(const std::string& job) const;

  std::map<std::string, Job> jobs;
  const records::Layout layout{"/run"};
  std::optional<int> total_jobs;
  std::optional<int> concurrent;  // Of POST.
  bool is_wrapped = false;
  bool takes_checkpoints;

 private:
  void check_parents(const std::string& of, const std::string& job);

  enum class Shape { chain, in_place, diamond };
  World& world_;
  Shape shape_;
  std::int64_t chunks_ = 0;
  std::string settings_;
};

}  // namespace stint::simulation
