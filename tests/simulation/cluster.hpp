#pragma once

#include <deque>

#include "tests/simulation/children.hpp"
#include "tests/simulation/workers.hpp"

namespace stint::simulation {

// Slurm as its commands show it, with the habits that make it hard to drive: late kills, lost answers, forgotten jobs.
class Cluster {
 public:
  Cluster(World& world, Model& model);

  host::CommandResult answer(const host::Command& command);
  [[nodiscard]] bool is_idle() const;
  [[nodiscard]] std::size_t submissions() const { return jobs_.size(); }
  // No daemon can know of the jobs that exist now, until Slurm tells of them.
  void lose_track();
  // Slurm gives them up, and their runners live on.
  void cut_off_running_jobs();
  void time_out_running_jobs();
  // As a user would, who cancels the first slot in the queue of that section.
  void cancel_next_slot_of(const std::string& section);

  bool ignores_scancel = false;

 private:
  struct Job {
    std::string id;
    std::string name;
    Strings argv;
    Strings after;
    std::string state = "PENDING";
    std::string reason = "None";
    std::string final_state;
    Time ended = 0;
    bool has_process = false;
    bool is_unknown = false;  // To the daemon, through no fault of its own. It does not count against TOTALJOBS.
    std::unique_ptr<Node> node;
    std::unique_ptr<SimulatedChildren> children;
    Timeline::Handle process;
    std::deque<SimulatedWorkers> workers;  // Of a pool, for each node.
    std::unique_ptr<Node> second_node;
    Timeline::Handle second_process;
  };

  host::CommandResult sbatch(const host::Command& command);
  [[nodiscard]] host::CommandResult squeue(const std::string& only_id);
  [[nodiscard]] host::CommandResult ties() const;
  // Returns its id.
  std::string add(const std::string& name, const std::vector<Strings>& tasks, const Strings& after,
                  bool is_unknown = false);
  void kill(Job& job);
  void tick();
  void start(Job& job);
  void run_pool(Job& job, journal::Ledger& ledger, runner::Slot slot);
  void disturb(Job& job);
  void terminate(Job& job, const std::string& final_state, const std::string& reason);
  void end(Job& job, const std::string& state);
  Job* find(const std::string& id);
  void check_total_jobs();
  void check_concurrent();

  World& world_;
  Model& model_;
  std::deque<Job> jobs_;
  int last_id_ = 0;
  Time away_until_ = 0;
  std::map<std::string, int> blows_;  // By member, so that no job's budget for them runs out.
};

}  // namespace stint::simulation
