#include "engine/daemon/job_table.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "engine/campaign/experiment_folder.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {

using journal::Wait;

JobTable::JobTable(const Campaign& of, Ports world)
    : state_(of.graph),
      campaign(of),
      graph(of.graph),
      ports(std::move(world)),
      events(ports, graph, state_),
      sites(of, ports),
      ledger(ports.host, of.layout),
      keeper(of, ports, sites, events, ledger, state_),
      attempts(of, ports, events, ledger, state_),
      decisions_(of.graph, ledger),
      completions_(of.workflow.source.revision, of.graph.size()) {}

// Whether a scratch purge seems to have taken entries. They must be restored first, or a new entry would restart the
// journal at 1.
bool JobTable::seems_purged(JobId job, const journal::JobRecord& record) const {
  const auto seen = entries_seen_.find(job);
  return (seen != entries_seen_.end() && record.entries < seen->second) ||
         (state.of(job) == JobState::completed && !record.seal) ||
         (!record.loss.empty() && !is_held_for(job, Wait::records_lost));
}

bool JobTable::is_held_for(JobId job, Wait wait) const {
  const auto note = notes_.find(job);
  return state.of(job) == JobState::held && note != notes_.end() &&
         note->second.second == journal::kWaitNames[index_of(wait)];
}

void JobTable::restore() {
  const auto restored = keeper.restore();
  maybe_packed_.insert(restored.begin(), restored.end());
}

void JobTable::refresh_lanes_of(const plan::Slot& slot) {
  for (JobId job : slot.starts()) {
    for (;; ++job) {
      if (state.of(job) != JobState::completed) refresh(job);
      if (!state.is_done(job) || !campaign.lanes().next(job)) break;
    }
  }
}

void JobTable::look_into(JobId job) {
  if (!sites.can_reach(job)) return;
  const auto known = ledger.block(graph.name(job));
  auto* cluster = sites.cluster_of(job);
  cluster != nullptr ? cluster->put_back(known) : static_cast<void>(ledger.put_back(known));
  if (cluster != nullptr) share_control_with(*cluster);
  ordered_.erase(job);
  refresh(job);
  has_changed = true;
}

bool JobTable::builds_on_withdrawn_seal(JobId job) {
  if (suspended_.empty() && revoked_.empty()) return false;
  return std::ranges::any_of(graph.parents(job), [&](const graph::Link& parent) {
    const auto is_withdrawn = [&] {
      return revoked_.contains(parent.job) || suspended_.contains(state.rank(parent.job));
    };
    if (parent.condition != 0 || state.of(parent.job) == JobState::skipped || !is_withdrawn()) return false;
    refresh(parent.job);  // Its note may come later than its child's.
    return is_withdrawn();
  });
}

// The job whose lost seal the last attempt has asked about.
std::optional<JobId> JobTable::unsealed_job_of(const journal::JobRecord& record) const {
  const auto& last = record.last_attempt();
  return last.ending && !last.has_new_budget && !last.ending->unsealed_job.empty()
             ? graph.find(last.ending->unsealed_job)
             : std::nullopt;
}

journal::JobRecord JobTable::read_and_mend(JobId job, const std::string& name) {
  // The store has seen more of the job than its journal shows.
  const auto is_cut_short = [&](const journal::JobRecord& record) {
    if (record.seal || state.of(job) == JobState::completed) return !record.seal;
    const bool may_have_run = last_attempts_.contains(job) || !is_loaded_;
    return record.attempts.empty() && !record.has_had_loss && may_have_run && !ports.store.attempts(name).empty();
  };
  auto record = ledger.read(name);
  const bool complains = record.last_attempt().ending && !record.last_attempt().ending->bad_inputs.empty();
  if (is_cut_short(record) || seems_purged(job, record) || (complains && keeper.has_lost_last_segment())) {
    restore();
    record = ledger.read(name);
  }
  if (is_cut_short(record) && sites.can_reach(job)) {
    append(job, journal::Lost{"its records are gone from " + campaign.layout.job(name).string()});
    append(job, journal::Blocked{journal::Ending{
                    .ended = ports.now(), .detail = "its records are lost", .by_runner = true, .is_free = true}});
  } else if (record.seal && builds_on_withdrawn_seal(job)) {
    append(job, journal::Suspended{});
  } else if (const auto other = unsealed_job_of(record); other && sites.can_reach(job)) {
    look_into(*other);
    if (state.of(*other) == JobState::completed) append(job, journal::Retried{});
  } else {
    return record;
  }
  return ledger.read(name);
}

void JobTable::refresh(JobId job) {
  const auto name = graph.name(job);
  const bool was_queued = state.of(job) == JobState::queued;
  const auto record = read_and_mend(job, name);
  if (record.seal && record.was_redone && state.of(job) != JobState::completed) {
    ports.store.put_fact("redone:" + name, "yes");
    has_redone_ = true;
  }
  if (record.seal) set(job, JobState::completed);  // First, so that the events below show it counted.
  const auto last = last_attempts_.find(job);
  const auto others = attempts.add(job, record, last != last_attempts_.end() ? &last->second : nullptr);
  conditions.demands.erase(job);
  conditions.cores_in_use.erase(job);
  last_attempts_.erase(job);
  awaiting_repair_.erase(job);
  suspended_.erase(state.rank(job));
  revoked_.erase(job);
  entries_seen_.erase(job);
  if (!record.seal && !record.has_only_orders()) entries_seen_[job] = record.entries;
  record.awaited_until && !record.seal ? static_cast<void>(conditions.let_through.insert(job))
                                       : static_cast<void>(conditions.let_through.erase(job));
  follow(job, record);
  note_causes_of_cuts(job, record);
  keeper.note(job, record);

  const bool has_run = state.of(job) == JobState::running || state.of(job) == JobState::completed;
  const bool leaves_gap =
      state.of(job) == JobState::running && campaign.lanes().next(job) && state.of(job + 1) == JobState::waiting;
  const bool is_pooled = campaign.rules.sections[graph.section_of(job)].is_pooled();
  const bool is_routine =
      !record.withdrawal &&
      (record.attempts.empty() ? was_queued && state.of(job) == JobState::queued
                               : record.attempts.size() == 1 && has_run && (!leaves_gap || is_pooled));
  (is_routine ? has_moved_on : has_changed) = true;
  if (state.of(job) != JobState::held && state.of(job) != JobState::running)
    attempts.breaker.forget(graph.section_of(job), job);
  for (const JobId other : others) {
    if (other != job) refresh(other);
  }
  if (const auto waiting = record.seal ? awaiting_seal_.extract(job) : decltype(awaiting_seal_)::node_type()) {
    for (const JobId other : waiting.mapped()) refresh(other);
  }
}

// An unanswered question keeps its note, which says more than another reason for the hold would.
void JobTable::hold(JobId job, Wait wait, const std::string& note) {
  const bool is_question = wait == Wait::question || wait == Wait::records_lost;
  const bool was_held = state.of(job) == JobState::held;
  if (!is_question && is_held_for(job, Wait::question)) return;
  if (is_question && !was_held) {
    set(job, JobState::held, "it needs you", wait);
    events.log("question", job, note);
  }
  set(job, JobState::held, note, wait);
}

void JobTable::follow(JobId job, const journal::JobRecord& record) {
  if (record.seal) {
    attempts.set_bad_nodes(job, {});
    ordered_.erase(job);
    ever_ordered_.erase(job);
    asked_.erase(job);
    return decisions_.set(job, Decision::none);
  }
  if (!record.attempts.empty()) last_attempts_[job] = record.attempts.back();
  state_.set_steps(job, record.attempts.empty() ? 0 : record.attempts.back().steps);
  const auto retries = journal::retry_state(record, campaign.budget(job));
  const auto wait = why_not(record, retries);
  const auto decision = decisions_.of(job);
  const auto run_and_job = [&] { return shell_quote(campaign.layout.root.string()) + " " + graph.name(job); };
  if (wait == Wait::suspended) {
    suspended_.insert(state.rank(job));
    return hold(job, *wait, "an ancestor is being redone; its seal stands if that gives the same bytes");
  }
  if (record.withdrawal && record.loss.empty()) revoked_.insert(job);
  if (wait == Wait::running) {
    conditions.cores_in_use[job] = record.attempts.back().claim.cores;
    return set(job, JobState::running);
  }
  if (cuts_.of(job) != Cuts::Kind::none) return skip_as_cut(job);
  if (decision == Decision::skipped) return set(job, JobState::skipped, "`stint skip` was used on it");
  if (decision == Decision::cancelled)
    return set(job, JobState::failed, "it was cancelled. `stint retry` runs it again.");
  if (wait == Wait::records_lost)
    return hold(job, *wait,
                fmt::format("{0}, and nothing shows what the job has done. To run it again: stint rerun {1}\nIf it had "
                            "finished, to seal its files as they are: stint adopt {1}",
                            record.loss, run_and_job()));
  if (record.verdict)
    return set(job, record.verdict->is_skipped ? JobState::skipped : JobState::failed, record.verdict->cause, wait);
  if (wait == Wait::out_of_retries) return set(job, JobState::failed, retries.cause, wait);
  if (decision == Decision::held) return set(job, JobState::held, "`stint hold` keeps it back, until `stint release`");
  if (wait == Wait::bad_input) {
    awaiting_repair_.insert(job);
    return hold(job, *wait, "one of its inputs is missing or damaged");
  }
  if (const auto unsealed = wait == Wait::question ? unsealed_job_of(record) : std::nullopt) {
    awaiting_seal_[*unsealed].insert(job);
    return hold(job, Wait::question, retries.cause);
  }
  if (wait == Wait::question)
    return hold(job, *wait, fmt::format("{}. Then: stint retry {}", retries.cause, run_and_job()));
  if (attempts.breaker.holds(graph.section_of(job), job)) {
    return set(
        job, JobState::held,
        "many jobs of its section failed alike, so its retries are saved. Mend the cause, and `stint retry` them.");
  }
  if (!retries.bad_nodes.empty()) attempts.set_bad_nodes(job, retries.bad_nodes);
  if (!record.attempts.empty()) {
    conditions.demands[job] = {retries.not_before, retries.seconds,
                               attempts.nodes_to_avoid(job).empty()
                                   ? 0
                                   : parse_integer(ports.store.fact("fresh:" + graph.name(job))).value_or(0)};
  }
  if (state.of(job) != JobState::queued) set(job, JobState::waiting);
}

void JobTable::set(JobId job, JobState next, const std::string& note, std::optional<Wait> wait) {
  std::pair noted{note, std::string(wait ? journal::kWaitNames[index_of(*wait)] : "")};
  const auto old = notes_.find(job);
  if (state.of(job) == next && noted == (old == notes_.end() ? decltype(noted){} : old->second)) return;
  // A user's command is logged once, however many jobs it names.
  const bool is_news = next >= JobState::failed && state.of(job) != next && decisions_.of(job) == Decision::none &&
                       wait != Wait::not_needed && wait != Wait::left_out;
  if (old != notes_.end() && old->second.second == journal::kWaitNames[index_of(Wait::not_needed)]) --not_needed_;
  if (wait == Wait::not_needed) ++not_needed_;
  if (state.is_done(job)) maybe_packed_.insert(job);
  grid_->move(job, state.of(job), next);
  state_.set(job, next);
  state_.set_left_out(job, wait == Wait::left_out);
  completions_.set(job, next == JobState::completed);
  const std::string word(plan::kJobStateNames[index_of(next)]);
  ports.store.put_job({graph.name(job), word, note, noted.second});
  notes_.erase(job);
  if (!note.empty()) notes_[job] = std::move(noted);
  if (is_news) events.log("job_" + word, job, fmt::format("{}: {}", word, note));
}

void JobTable::append(JobId job, const journal::Entry& entry) {
  const auto name = graph.name(job);
  auto* cluster = sites.cluster_of(job);
  // The local mirror has a remote job's whole journal, unless the job is open on its cluster.
  const bool is_known = cluster == nullptr || !cluster->is_open(name);
  const bool withdraws = std::holds_alternative<journal::Suspended>(entry) ||
                         std::holds_alternative<journal::Revoked>(entry) ||
                         std::holds_alternative<journal::Reset>(entry) || std::holds_alternative<journal::Lost>(entry);
  if (withdraws || std::holds_alternative<journal::Blocked>(entry)) ordered_.erase(job);
  if (is_known) {
    if (seems_purged(job, ledger.read(name)) || (withdraws && keeper.has_lost_last_segment())) restore();
    if (!admits(ledger.read(name), entry)) return;
  }
  // A job that the store calls completed is never looked at again, so the store must hear of this first.
  if (withdraws) {
    set(job, JobState::waiting);
    commit();
  }
  ports.confirm_lease();
  if (std::holds_alternative<journal::Reinstated>(entry)) set_completed_marker(campaign, job, sites.host_of(job), true);
  if (cluster == nullptr) {
    ledger.append(name, entry);
  } else {
    for (auto* other : ports.clusters) {
      if (other != cluster) other->flush();
    }
    if (is_known || withdraws) cluster->put_back(ledger.block(name));  // A purge there may have taken entries.
    cluster->append(name, entry);
  }
  // Remove the _COMPLETED marker only now, since a runner creates it just before it tries to seal.
  if (withdraws) set_completed_marker(campaign, job, sites.host_of(job), false);
}

void JobTable::put_orders(std::span<const JobId> jobs, std::vector<journal::Order> orders) {
  const auto is_purged = [&](JobId job) {
    return entries_seen_.contains(job) && sites.cluster_of(job) == nullptr &&
           seems_purged(job, ledger.read(graph.name(job)));
  };
  if (std::ranges::any_of(jobs, is_purged)) restore();
  ports.confirm_lease();
  std::vector<std::pair<std::string, journal::Entry>> here;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    auto name = orders[i].job;
    journal::Entry entry = journal::Ordered{std::move(orders[i])};
    auto* cluster = sites.cluster_of(jobs[i]);
    cluster != nullptr ? cluster->append(name, entry)
                       : static_cast<void>(here.emplace_back(std::move(name), std::move(entry)));
  }
  ledger.append_all(std::move(here));
  for (const JobId job : jobs) {
    if (state.is_done(job)) keeper.note(job, ledger.read(graph.name(job)));  // No runner will copy this entry.
  }
  note_orders(jobs);
}

void JobTable::note_orders(std::span<const JobId> jobs) {
  ordered_.insert(jobs.begin(), jobs.end());
  ever_ordered_.insert(jobs.begin(), jobs.end());
}

Time JobTable::stop(JobId job, const std::string& why) {
  const Time now = ports.now();
  append(job, journal::Blocked{journal::Ending{
                  .outcome = journal::Outcome::cancelled, .ended = now, .detail = why, .is_free = true}});
  const auto record = ledger.read(graph.name(job));
  const auto& last = record.last_attempt();
  if (!last.ending || last.ending->by_runner) return 0;
  // A pack goes on with its other jobs.
  if (last.ending->ended == now && !last.claim.slurm_id.empty() && !last.claim.is_packed)
    slots_to_end.insert(last.claim.slot);
  // A runner learns that it was stopped at its next heartbeat.
  return last.ending->ended + (Time{2} * campaign.config.heartbeat_seconds + 3) * kSecond;
}

bool JobTable::may_be_dying(const journal::JobRecord& record) const {
  const auto& last = record.last_attempt();
  return last.has_started_script && last.ending && last.ending->outcome != journal::Outcome::completed &&
         !last.ending->is_quiet && ports.now() < last.ending->ended + journal::kLongestDying;
}

void JobTable::give_verdict(JobId job, const journal::Verdict& verdict) {
  append(job, journal::Blocked{.verdict = verdict});
  refresh(job);
}

bool JobTable::give_up_if_grown(JobId job, std::int64_t seconds, const std::string& slurm_says) {
  const auto demand = state.demands.find(job);
  if (!state.is_ready(job) || demand == state.demands.end() || demand->second.seconds != seconds ||
      seconds <= campaign.budget(job).seconds)
    return false;
  give_verdict(job,
               {.cause = fmt::format(
                    "its wall time has grown to {}, which Slurm does not grant ({}). Use shorter chunks, and set the "
                    "platform's MAX_WALLCLOCK.",
                    clock_duration(seconds), slurm_says)});
  return true;
}

void JobTable::reset_retries(JobId job, const journal::Entry& retried_or_reset) {
  append(job, retried_or_reset);
  for (const char* count : {"empty:", "excused:"}) ports.store.put_fact(count + graph.name(job), "");
  attempts.breaker.forget(graph.section_of(job), job);
  ordered_.erase(job);
  asked_.erase(job);
}

void JobTable::ask(JobId job, const std::string& question) {
  asked_.insert(job);
  set(job, JobState::held, question, Wait::question);
  events.log("question", job, question);
}

void JobTable::take_out(JobId job) {
  append(job, journal::Blocked{});
  append(job, journal::Suspended{});
  set(job, JobState::waiting);
}

void JobTable::skip_waiting_jobs() {
  std::vector<JobId> waiting;
  for (JobId job = 0; state.counts()[index_of(JobState::waiting)] > 0 && job < graph.size(); ++job) {
    if (state.of(job) == JobState::waiting) waiting.push_back(job);
  }
  for (const JobId job : waiting) {
    if (ever_ordered_.contains(job) && sites.can_reach(job)) append(job, journal::Blocked{});
    set(job, JobState::skipped, "its conditions were never met");
  }
}

void JobTable::set_control(journal::Control control) {
  if (control == control_) return;
  ports.confirm_lease();
  ledger.put_control(control);
  const bool concerns_runners = control.epoch != control_.epoch || control.mode != control_.mode;
  control_ = std::move(control);
  keeper.update_copy();
  if (concerns_runners) share_control();
}

void JobTable::share_control() {
  for (auto* cluster : ports.clusters) {
    if (cluster->is_up()) share_control_with(*cluster);
  }
}

void JobTable::share_control_with(remote::Cluster& cluster) const {
  journal::Ledger(cluster, cluster.layout).put_control({control_.epoch, control_.mode});
}

void JobTable::outdate_archive_orders() {
  std::erase_if(ordered_, [&](JobId job) { return campaign.declares(job).archive; });
}

Strings JobTable::redone() const {
  Strings names;
  for (const auto& [name, yes] : ports.store.facts_starting("redone:")) names.push_back(name);
  return names;
}

void JobTable::forget_redone() {
  if (!std::exchange(has_redone_, false)) return;
  for (const auto& name : redone()) ports.store.put_fact("redone:" + name, "");
}

void JobTable::note_attendance() {
  // The first start, as after `stint adopt`, does not count, since the campaign has run no job before it.
  if (!last_attempts_.empty() || !ports.store.fact("attended").empty() || ports.store.pace(1).jobs > 0)
    ports.store.put_fact("attended", std::to_string(ports.now()));
}

bool JobTable::was_attended_since(Time time) const {
  return parse_integer(ports.store.fact("attended")).value_or(0) >= time;
}

void JobTable::commit() {
  auto& store = ports.store;
  for (auto* cluster : ports.clusters) cluster->flush();
  if (decisions_.has_changes()) {
    ports.confirm_lease();
    decisions_.save();
    keeper.update_copy();
  }
  for (const auto row : grid_->take_changed()) store.put_fact(fmt::format("grid:{:03}", row), grid_->row(row).save());
  completions_.save(store);
  keeper.save();
  if (!store.has_changes()) return;
  for (std::size_t i = 0; i < state.counts().size(); ++i)
    store.put_fact(fmt::format("count:{}", plan::kJobStateNames[i]),
                   std::to_string(state.counts().at(i) - (i == index_of(JobState::skipped) ? not_needed_ : 0)));
  store.put_fact("not_needed", not_needed_ > 0 ? std::to_string(not_needed_) : "");
  store.put_fact("spent", std::to_string(state.spent_core_ms));
  store.put_fact("breaker", attempts.breaker.save());
  ports.confirm_lease();
  store.commit();
}

}  // namespace stint::daemon
