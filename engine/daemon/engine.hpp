#pragma once

#include "engine/daemon/dispatch.hpp"
#include "engine/daemon/forecaster.hpp"
#include "engine/daemon/notifier.hpp"
#include "engine/daemon/pool_feeder.hpp"
#include "engine/daemon/reachability.hpp"
#include "engine/daemon/repair.hpp"
#include "engine/daemon/requests.hpp"
#include "engine/daemon/waits.hpp"

namespace stint::daemon {

enum class Standing {
  running,
  completed,
  failed,
  held,  // Nothing more can run until the user has decided something.
  stopped
};
inline constexpr std::string_view kStandingNames[] = {"running", "completed", "failed", "held", "stopped"};

// The daemon without its loop: each step learns what has happened, plans, and acts. After a step has thrown, the
// engine is of no more use; a new one carries on from the store and the records, as after a crash.
class Engine {
 public:
  Engine(const Campaign& campaign, const std::string& campaign_id, Ports ports, int max_redo);

  Standing step();
  // Lifts a `stint stop`.
  void resume();
  // From now on it submits nothing: no daemon stays to watch.
  void tend_only() { table_.conditions.mode = std::max(table_.conditions.mode, plan::State::Mode::tending); }
  // Records, and tells whoever has asked to know, why the daemon cannot go on.
  void give_up(const std::string& why);
  // Brings the store up to date with the records, and neither asks nor tells Slurm anything.
  void catch_up();
  // Answers the commands that have been applied, without waiting for Slurm's queue to follow.
  void answer_commands_early() { requests_.finish(false); }
  // Whether another step at once would do more.
  [[nodiscard]] bool has_more() const;
  // How long to wait before the next step.
  [[nodiscard]] Time rest() const;
  [[nodiscard]] bool has_local_runners() const { return table_.ports.host.has_commands(); }

 private:
  [[nodiscard]] Time commit_delay() const;
  [[nodiscard]] bool is_plan_due() const;
  void follow_cuts();
  void plan_and_act();
  Standing conclude();
  Standing checked(Standing standing);
  [[nodiscard]] Standing standing_when_idle() const;
  void record(Standing standing);
  void commit(bool is_last);
  void pack_if_due(bool is_last);

  JobTable table_;
  Reachability reachability_;
  SlotTable slots_;
  PoolNews pools_;
  Watch watch_;
  Dispatcher dispatcher_;
  PoolFeeder feeder_;
  Waits waits_;
  Forecaster forecaster_{table_};
  Repairer repairer_;
  Requests requests_;
  Notifier notifier_;
  std::optional<Time> wake_;
  Time planned_at_ = 0;
  std::size_t planned_slots_ = 0;
  Time committed_at_ = 0;
  std::optional<Standing> recorded_;
  std::optional<plan::Wait> impasse_;
  bool has_acted_ = false;
  bool has_ended_ = false;
};

}  // namespace stint::daemon
