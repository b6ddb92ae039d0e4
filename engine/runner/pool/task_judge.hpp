#pragma once

#include <map>

#include "engine/runner/slot/slot.hpp"

namespace stint::runner {

// A job in a batch, as a pool last saw it.
struct Task {
  enum class Standing {
    unseen,
    ready,
    later,         // It waits for `awaited`, for its retry time, or for another node that is at it.
    out_of_reach,  // Until the daemon or another slot has done something.
    done
  };
  std::string job;
  Standing standing = Standing::unseen;
  journal::Share share;
  std::string awaited;
};

// Says whether a pool could run a job now. The job's claim goes by the same rules, so a stale answer costs only time.
class TaskJudge {
 public:
  TaskJudge(Machine& machine, journal::Ledger& ledger, const Slot& slot, std::string pool)
      : machine_(machine), ledger_(ledger), slot_(slot), pool_(std::move(pool)) {}

  void judge(Task& task);
  // Forgets which parents had no seal.
  void look_afresh() { unsealed_.clear(); }
  [[nodiscard]] bool is_stopped();
  [[nodiscard]] std::int64_t seconds_left();

  // What judge() has seen since the caller last cleared this. The pool decides by it whether to wait or end.
  struct Signs {
    std::string why_not;
    bool is_excused = true;
    bool is_own_slot_busy = false;
    bool has_waiting_children = false;
    bool has_near_retry = false;
    bool has_unfinished = false;
  } signs;

 private:
  const journal::Control& control();
  bool is_at_work(const journal::JobRecord& record);
  Task::Standing standing_of(Task& task);

  Machine& machine_;
  journal::Ledger& ledger_;
  const Slot& slot_;
  std::string pool_;
  journal::Control control_;
  std::optional<Time> control_read_;
  std::set<std::string> unsealed_;
  std::map<std::string, std::pair<Time, bool>> other_slots_;  // By id: when Slurm was asked, and whether it runs.
};

}  // namespace stint::runner
