#pragma once

#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "engine/daemon/campaign.hpp"
#include "engine/daemon/decisions.hpp"
#include "engine/plan/breaker.hpp"
#include "engine/plan/grid.hpp"
#include "engine/records/ledger.hpp"
#include "engine/store/completions.hpp"

namespace stint::remote {
class Cluster;
}

namespace stint::daemon {

using plan::JobState;
using plan::SlotId;

// After this, the other machines go on without one whose Slurm is slow.
inline constexpr Time kPatienceWithSlurm = 2 * kSecond;

// What the daemon needs from the world. A simulation gives it others.
struct Surroundings {
  host::Host& host;  // This machine, and every job's records.
  store::Store& store;
  std::function<Time()> now;
  std::function<void()> confirm_lease;
  std::function<void(const store::Event&, const plan::Counts&)> on_event;
  std::vector<remote::Cluster*> clusters;  // One for each site after the first.
  bool is_lasting = false;                 // More steps will follow, so an answer may be left for one of them.
  std::int64_t prompt_slots = 64;          // With more slots than this, routine news may wait for such a step.
};

// The state of the jobs, in memory and in the store. The records are the truth; this follows them.
class Books {
 public:
  Books(const Campaign& of, Surroundings surroundings);

  // From the store, or from the records if the store is new.
  void load();
  // Reads a job's records again.
  void refresh(JobId job);
  // The same for each job that the slot can have reached.
  void refresh_lanes_of(const plan::Slot& slot);
  // For a slot of an earlier daemon, which may have died before it recorded the slot's jobs as queued.
  void remember_orders_of(const plan::Slot& slot);

  void set(JobId job, JobState next, const std::string& note = {});
  void withdraw(JobId job, const records::Withdrawal& withdrawal);
  void give_verdict(JobId job, const records::Verdict& verdict);
  // Ends the job's open attempt, if it has one, at no cost to its budget. Returns the time until which a runner of the
  // job may still write, or 0.
  Time stop_attempt(JobId job, const std::string& why);
  // Fails a job whose wall time has grown past what Slurm grants. False if it has not grown.
  bool give_up_if_grown(JobId job, std::int64_t seconds, const std::string& slurm_says);
  // A person has given a command or has started the daemon again, and so may have changed files too.
  void note_attendance();
  [[nodiscard]] bool was_attended_since(Time time) const;
  // Their orders name the jobs that they wait for, and a skip or a rerun changes which those are.
  void outdate_archive_orders();
  void log(std::string kind, std::optional<JobId> job, std::string text);
  // Says a thing once for as long as it stays true. An empty text says that it no longer is.
  void notice(const std::string& topic, const std::string& text, const std::string& kind = "notice");
  void say_once(const std::string& text);
  void commit();

  [[nodiscard]] Strings nodes_to_avoid(JobId job) const;

  // For commands and users' files.
  [[nodiscard]] host::Host& host_at(std::size_t site) const;
  [[nodiscard]] host::Host& host_of(JobId job) const { return host_at(campaign.site_of(job)); }
  // As Host::run_commands, but a cluster that has not answered by `until` is left busy; see Cluster::run_aside.
  [[nodiscard]] std::optional<std::vector<host::CommandResult>> run_aside(std::size_t site, std::string_view purpose,
                                                                          const std::vector<host::Command>& commands,
                                                                          Time until) const;
  [[nodiscard]] bool is_up(std::size_t site) const;
  // A busy site counts as down until it has answered.
  [[nodiscard]] bool is_any_busy() const;
  [[nodiscard]] bool can_reach(JobId job) const { return is_up(campaign.site_of(job)); }
  // The first of them that has records to change on a machine that is unreachable.
  [[nodiscard]] std::optional<JobId> out_of_reach(const std::vector<JobId>& jobs) const;
  // The last lines of what Slurm said in one of the job's slots.
  [[nodiscard]] std::string slot_log_tail(JobId job, const std::string& token) const;

  const Campaign& campaign;
  const graph::Graph& graph;
  Surroundings world;
  records::Ledger ledger;
  plan::State state;
  plan::Breaker breaker;
  Decisions decisions;
  bool has_changed = true;    // Since the last plan.
  bool has_moved_on = false;  // The same, but only as that plan expected.
  bool was_rebuilt = false;
  std::unordered_set<JobId> ordered;       // Unfinished jobs whose orders this daemon has written.
  std::unordered_set<JobId> ever_ordered;  // Those that may have orders, also outdated or from an earlier daemon.

  // The last attempt of each job that has one and is not completed.
  std::map<JobId, records::Attempt> last_attempts;
  std::set<JobId> awaiting_repair;
  std::set<plan::State::Rank> suspended;  // Their seals wait for an ancestor to be redone.
  std::set<JobId> revoked;
  std::set<std::string> slots_to_end;  // The tokens of slots whose attempts were stopped.
  // Called for each attempt that a refresh finds.
  std::function<void(const records::Claim&, JobId)> on_claim;

 private:
  void load_states(std::set<plan::State::Rank>& unsettled);
  void forget_other_revision();
  void remember_orders(JobId job);
  void record_cost(JobId job, const store::AttemptRow& attempt, std::int64_t known_before);
  std::vector<store::AttemptRow> stored_attempts(JobId job, const std::string& name);
  void record_attempts(JobId job, const std::string& name, const records::History& history);
  void record_ending(JobId job, const records::Attempt& attempt, const records::Ending& ending);
  void hold_for_repair(JobId job, const std::string& note);
  void follow_tally(JobId job, const records::History& history);
  [[nodiscard]] bool builds_on_withdrawn_seal(JobId job) const;

  std::unique_ptr<plan::Grid> grid_;
  store::Completions completions_;
  std::map<JobId, Strings> bad_nodes_of_job_;
  struct NodeFaults {
    int count = 0;
    Time last = 0;
  };
  std::map<std::pair<std::size_t, std::string>, NodeFaults> node_faults_;
  std::unordered_map<JobId, std::string> notes_;
  std::vector<JobId> to_refresh_;
};

}  // namespace stint::daemon
