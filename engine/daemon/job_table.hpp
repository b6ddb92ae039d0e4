#pragma once

#include <unordered_map>
#include <unordered_set>

#include "engine/daemon/attempt_log.hpp"
#include "engine/daemon/cuts.hpp"
#include "engine/daemon/decisions.hpp"
#include "engine/daemon/record_keeper.hpp"
#include "engine/journal/why_not.hpp"
#include "engine/plan/grid.hpp"
#include "engine/store/completions.hpp"

namespace stint::daemon {

using plan::JobState;
using plan::SlotId;

// The only writer of the jobs' states, in memory and in the store. The journals are the truth, and it follows them: the
// rest of the daemon changes a job by adding an entry through it.
class JobTable {
  plan::State state_;

 public:
  JobTable(const Campaign& of, Ports world);

  // From the store, or from the journals if the store is new.
  void load();
  // Reads a job's journal again.
  void refresh(JobId job);
  // The same for each job that the slot can have reached.
  void refresh_lanes_of(const plan::Slot& slot);
  // Refreshes a job whose records a runner could not find, after restoring those that it can.
  void look_into(JobId job);
  // Finds the jobs that the slot has orders for. An earlier daemon may have died before it recorded them as queued.
  void remember_orders_of(const plan::Slot& slot);

  // Adds an entry to the job's journal, if that admits it. The caller then calls refresh().
  void append(JobId job, const journal::Entry& entry);
  void put_orders(std::span<const JobId> jobs, std::vector<journal::Order> orders);
  // Takes the job's order back, and ends its open attempt at no cost to its budget. After that, no runner can change
  // the job. Returns the time until which one may still write files, or 0.
  Time stop(JobId job, const std::string& why);
  // Whether its last attempt was cut off so lately that its ranks may still be dying.
  [[nodiscard]] bool may_be_dying(const journal::JobRecord& record) const;
  void give_verdict(JobId job, const journal::Verdict& verdict);
  // Fails a job whose wall time has grown past what Slurm grants. False if it has not grown.
  bool give_up_if_grown(JobId job, std::int64_t seconds, const std::string& slurm_says);
  // Gives a job its whole budget again.
  void reset_retries(JobId job, const journal::Entry& retried_or_reset);
  void decide(JobId job, Decision decision) { decisions_.set(job, decision); }
  // Holds the job until the user has answered.
  void ask(JobId job, const std::string& question);
  void set_has_slot(JobId job, bool has_slot) { set(job, has_slot ? JobState::queued : JobState::waiting); }
  // Suspends a job that a reload removes. If a later reload adds it again with the same parents, its seal comes back.
  void take_out(JobId job);
  // Marks a job as waiting before its seal is withdrawn. Called for many jobs first, it saves a commit for each.
  void unsettle(JobId job) { set(job, JobState::waiting); }
  // Once a campaign has completed, the jobs that still wait are handlers of failures that never came.
  void skip_waiting_jobs();

  // Skips the jobs that UNTIL or a failed member has made needless, and takes that back where its cause has gone.
  // `before_return` is first given those that are needed again.
  void follow_cuts(const std::function<void(const std::vector<JobId>&)>& before_return);
  // How many failed jobs a QUORUM goes on without.
  [[nodiscard]] std::int64_t borne_failures() const { return std::ssize(cuts_.borne); }
  // Says what a ready job waits for.
  void set_awaited(JobId job, const std::string& what) { set(job, JobState::waiting, what, journal::Wait::awaited); }
  // Records the jobs as ordered, where their orders were written to a pool's batch.
  void note_orders(std::span<const JobId> jobs);
  // Whether nothing is known to have been written of it, so that a batch may begin its journal.
  [[nodiscard]] bool is_untouched(JobId job) const {
    return !entries_seen_.contains(job) && !last_attempts_.contains(job);
  }

  [[nodiscard]] const journal::Control& control() const { return control_; }
  void set_control(journal::Control control);
  // Sends the control record to each other machine that is up.
  void share_control();

  // Whether this daemon has written the job's order, and that is still right.
  [[nodiscard]] bool is_ordered(JobId job) const { return ordered_.contains(job); }
  void outdate_order(JobId job) { ordered_.erase(job); }
  void outdate_orders() { ordered_.clear(); }
  // An archive job's order names the jobs that it waits for, and a skip or a rerun changes which those are.
  void outdate_archive_orders();
  // The unfinished jobs that a slot may start, also by an earlier daemon's order.
  [[nodiscard]] const std::unordered_set<JobId>& ever_ordered() const { return ever_ordered_; }

  // A person has given a command or has started the daemon again, and so may have changed files too.
  void note_attendance();
  [[nodiscard]] bool was_attended_since(Time time) const;
  void commit();

  [[nodiscard]] const Decisions& decisions() const { return decisions_; }
  // The last attempt of each job that has one and is not completed.
  [[nodiscard]] const std::map<JobId, journal::Attempt>& last_attempts() const { return last_attempts_; }
  [[nodiscard]] const std::set<JobId>& awaiting_repair() const { return awaiting_repair_; }
  // Their seals wait for an ancestor to be redone.
  [[nodiscard]] const std::set<plan::State::Rank>& suspended() const { return suspended_; }
  [[nodiscard]] const std::set<JobId>& revoked() const { return revoked_; }
  // The jobs that have been sealed anew since a seal was last suspended, and so may have overwritten its files.
  [[nodiscard]] Strings redone() const;
  void forget_redone();
  [[nodiscard]] bool was_asked(JobId job) const { return asked_.contains(job); }

  const Campaign& campaign;
  const graph::Graph& graph;
  const Ports ports;
  const plan::State& state = state_;
  plan::Conditions& conditions = state_;
  Events events;
  Sites sites;
  journal::Ledger ledger;
  RecordKeeper keeper;
  AttemptLog attempts;
  bool has_changed = true;    // Since the last plan.
  bool has_moved_on = false;  // Since the last plan, but only routinely, as when a queued job starts or completes.
  bool was_rebuilt = false;
  std::set<std::string> slots_to_end;  // The tokens of slots whose attempts were stopped.

 private:
  void load_states(std::set<plan::State::Rank>& unsettled);
  void rebuild(std::set<plan::State::Rank>& unsettled);
  void forget_other_revision();
  void remember_orders(JobId job);
  void share_control_with(remote::Cluster& cluster) const;
  [[nodiscard]] bool is_held_for(JobId job, journal::Wait wait) const;
  [[nodiscard]] bool seems_purged(JobId job, const journal::JobRecord& record) const;
  void restore();
  [[nodiscard]] std::optional<JobId> unsealed_job_of(const journal::JobRecord& record) const;
  journal::JobRecord read_and_mend(JobId job, const std::string& name);
  void follow(JobId job, const journal::JobRecord& record);
  void hold(JobId job, journal::Wait wait, const std::string& note);
  void set(JobId job, JobState next, const std::string& note = {}, std::optional<journal::Wait> wait = {});
  bool builds_on_withdrawn_seal(JobId job);
  void note_causes_of_cuts(JobId job, const journal::JobRecord& record);
  void skip_as_cut(JobId job);
  void tell_who_is_left_out();

  Decisions decisions_;
  Cuts cuts_;
  std::set<JobId> met_until_;
  std::set<JobId> failed_;  // Only where there is a QUORUM.
  std::int64_t not_needed_ = 0;
  bool are_cuts_outdated_ = false;
  journal::Control control_;
  std::unique_ptr<plan::Grid> grid_;
  store::Completions completions_;
  std::unordered_map<JobId, std::pair<std::string, std::string>> notes_;  // With the name of the wait.
  std::unordered_set<JobId> ordered_;
  std::unordered_set<JobId> ever_ordered_;
  std::unordered_set<JobId> maybe_packed_;  // Unfinished jobs whose journals may start in a segment.
  std::map<JobId, journal::Attempt> last_attempts_;
  std::set<JobId> awaiting_repair_;
  std::set<plan::State::Rank> suspended_;
  std::set<JobId> revoked_;
  std::set<JobId> asked_;
  std::unordered_map<JobId, int> entries_seen_;     // Journal lengths of unfinished jobs, to detect a purge.
  std::map<JobId, std::set<JobId>> awaiting_seal_;  // For each job whose seal is lost, the jobs that wait for it.
  bool has_redone_ = true;
  bool is_loaded_ = false;
};

}  // namespace stint::daemon
