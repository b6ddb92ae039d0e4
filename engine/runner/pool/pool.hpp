#pragma once

#include "engine/runner/slot/pack.hpp"

namespace stint::runner {

// The processes that run a pool's jobs on one node. Each runs one job after another.
class Workers {
 public:
  struct News {
    std::string job;
    std::optional<Children::Result> result;  // Nothing if it has only given its cores back, and goes on sealing.
  };

  virtual ~Workers() = default;
  virtual void start(const Slot& inner, const journal::Share& share) = 0;
  // Waits for news from any worker. It also passes a stop of the pool on to them.
  virtual std::optional<News> wait(Time longest) = 0;
};

struct PoolNode {
  std::string pool;
  std::int64_t cpus = 1;
  std::int64_t gpus = 0;
  std::int64_t job_cpus = 1;  // The CPUs of the whole Slurm job.
};

struct PoolEnd {
  std::int64_t busy_core_ms = 0;
  std::string why_idle;  // If it has made no attempt.
  bool is_excused = true;
  bool has_left_work = true;
};

// Runs whatever is ready and fits, until nothing is. Each node of a pool does this by itself; they meet only in the
// records.
PoolEnd run_pool_node(Machine& machine, journal::Ledger& ledger, Workers& workers, const Slot& slot,
                      const PoolNode& node);

// Tells the daemon that the pool has ended. The first node calls it after all nodes are done.
void end_pool(Machine& machine, journal::Ledger& ledger, const Slot& slot, const PoolEnd& end);

}  // namespace stint::runner
