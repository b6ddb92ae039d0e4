#include "engine/daemon/books.hpp"

#include <algorithm>

#include "engine/records/tally.hpp"
#include "engine/remote/cluster.hpp"
#include "support/names.hpp"

namespace stint::daemon {
namespace {

using records::Outcome;
using records::Tally;

constexpr Time kNodeBan = kHour;

std::string name_of(Outcome outcome) { return std::string(records::kOutcomeNames[index_of(outcome)]); }

store::AttemptRow row_of(const std::string& job, const records::Attempt& attempt) {
  const auto& claim = attempt.claim;
  store::AttemptRow row{.job = job,
                        .number = attempt.number,
                        .outcome = name_of(Outcome::running),
                        .slurm_id = claim.slurm_id,
                        .nodes = claim.nodes,
                        .started = claim.started,
                        .queued = claim.queued,
                        .cores = claim.cores,
                        .user = claim.user,
                        .account = claim.account,
                        .partition = claim.partition,
                        .has_progressed = attempt.has_progressed};
  if (const auto& ending = attempt.ending) {
    row.outcome = name_of(ending->outcome);
    row.ended = ending->ended;
    row.exit_code = ending->exit_code;
    row.detail = ending->detail;
  }
  return row;
}

}  // namespace

Books::Books(const Campaign& of, Surroundings surroundings)
    : campaign(of),
      graph(of.graph),
      world(std::move(surroundings)),
      ledger(world.host, of.layout),
      state(of.graph),
      breaker(of.config.poll_seconds * kSecond),
      decisions(of.graph, ledger),
      completions_(of.workflow.source.revision, of.graph.size()) {}

// These facts go by jobs' numbers and requests, which a reload changes.
void Books::forget_other_revision() {
  const auto revision = std::to_string(campaign.workflow.source.revision);
  if (world.store.fact("revision") == revision) return;
  for (const std::string prefix : {"breaker", "grid:", "granted:", "notice:stuck:"}) {
    for (const auto& [rest, value] : world.store.facts_starting(prefix)) world.store.put_fact(prefix + rest, "");
  }
  world.store.put_fact("revision", revision);
  world.store.put_fact("columns", join(grid_->columns(), " "));
  world.store.put_fact("budget", campaign.rules.budget_core_ms ? std::to_string(*campaign.rules.budget_core_ms) : "");
}

void Books::load_states(std::set<plan::State::Rank>& unsettled) {
  const auto others = completions_.load(world.store, [&](const std::string& name) { return graph.find(name); });
  state.start(completions_.flags());
  for (const auto& row : others) {
    const auto job = graph.find(row.name);
    const auto stored = enum_named<JobState>(plan::kJobStateNames, row.state);
    if (!job && campaign.workflow.source.revision > 0) continue;  // A reload has taken it out.
    if (!job || !stored) throw store::Damaged("the database knows a job \"{}\" that the campaign lacks.", row.name);
    state.set(*job, *stored);
    if (!row.note.empty()) notes_[*job] = row.note;
    unsettled.insert(state.rank(*job));
  }
  grid_ = std::make_unique<plan::Grid>(graph, state);
}

void Books::load() {
  std::set<plan::State::Rank> unsettled;
  load_states(unsettled);
  forget_other_revision();
  breaker.load(world.store.fact("breaker"));
  state.spent_core_ms = parse_integer(world.store.fact("spent")).value_or(0);
  for (const auto& [section, cores] : world.store.facts_starting("granted:"))
    state.cores_granted[static_cast<std::size_t>(parse_integer(section).value_or(0))] =
        parse_integer(cores).value_or(0);
  for (const auto& [job, decision] : decisions.all()) unsettled.insert(state.rank(job));
  if (world.store.fact("state").empty()) {
    const auto recorded = ledger.recorded_jobs();
    for (const auto& name : recorded) {
      const auto job = graph.find(name);
      if (job) unsettled.insert(state.rank(*job));
      // A job that a reload has taken out has still cost what it has.
      for (const auto& attempt : job ? std::vector<records::Attempt>{} : ledger.history(name).attempts) {
        world.store.put_attempt(row_of(name, attempt));
        state.spent_core_ms += row_of(name, attempt).core_milliseconds();
      }
    }
    was_rebuilt = !recorded.empty();
    if (was_rebuilt) log("notice", std::nullopt, "rebuilding the database from the records");
  }
  for (const auto& [depth, job] : unsettled) {
    if (!was_rebuilt) ever_ordered.insert(job);
    refresh(job);
    remember_orders(job);
  }
  if (was_rebuilt) note_attendance();
}

// The next daemon learns from a job's row that it may have orders, and a waiting job may have no row yet.
void Books::remember_orders(JobId job) {
  if (state.of(job) == JobState::completed || !ever_ordered.insert(job).second) return;
  if (state.of(job) == JobState::waiting) world.store.put_job({graph.name(job), "waiting"});
}

void Books::remember_orders_of(const plan::Slot& slot) {
  for (const JobId start : slot.starts()) {
    for (std::optional job = start; job; job = campaign.lanes().next(*job)) {
      if (state.of(*job) == JobState::completed || ever_ordered.contains(*job)) continue;
      if (!ledger.has_order(graph.name(*job))) break;
      remember_orders(*job);
    }
  }
}

void Books::refresh_lanes_of(const plan::Slot& slot) {
  for (JobId job : slot.starts()) {
    for (;; ++job) {
      if (state.of(job) != JobState::completed) refresh(job);
      if (!state.is_done(job) || !campaign.lanes().next(job)) break;
    }
  }
}

bool Books::builds_on_withdrawn_seal(JobId job) const {
  if (suspended.empty() && revoked.empty()) return false;
  return std::ranges::any_of(graph.parents(job), [&](const graph::Link& parent) {
    return parent.condition == 0 && state.of(parent.job) != JobState::skipped &&
           (revoked.contains(parent.job) || suspended.contains(state.rank(parent.job)));
  });
}

void Books::refresh(JobId job) {
  const auto name = graph.name(job);
  const bool was_queued = state.of(job) == JobState::queued;
  auto history = ledger.history(name);
  if (history.seal && builds_on_withdrawn_seal(job)) {
    withdraw(job, {*history.seal});
    history = ledger.history(name);
  }
  if (history.seal) set(job, JobState::completed);  // First, so that the events below show it counted.
  record_attempts(job, name, history);
  state.demands.erase(job);
  last_attempts.erase(job);
  state.cores_in_use.erase(job);
  awaiting_repair.erase(job);
  suspended.erase(state.rank(job));
  revoked.erase(job);
  if (!history.seal && !history.attempts.empty()) last_attempts[job] = history.attempts.back();
  if (!history.seal) state.set_steps(job, history.attempts.empty() ? 0 : history.attempts.back().steps);

  if (history.seal) {
    bad_nodes_of_job_.erase(job);
    ordered.erase(job);
    ever_ordered.erase(job);
    decisions.set(job, Decision::none);
  } else if (history.withdrawal && !history.withdrawal->must_rerun) {
    suspended.insert(state.rank(job));
    hold_for_repair(job, store::kSuspendedNote);
  } else {
    if (history.withdrawal) revoked.insert(job);
    follow_tally(job, history);
  }
  const bool has_run = state.of(job) == JobState::running || state.of(job) == JobState::completed;
  const bool leaves_gap =
      state.of(job) == JobState::running && campaign.lanes().next(job) && state.of(job + 1) == JobState::waiting;
  const bool is_routine =
      !history.withdrawal && (history.attempts.empty() ? was_queued && state.of(job) == JobState::queued
                                                       : history.attempts.size() == 1 && has_run && !leaves_gap);
  (is_routine ? has_moved_on : has_changed) = true;
  if (state.of(job) != JobState::held && state.of(job) != JobState::running) breaker.forget(graph.section_of(job), job);
  for (const JobId other : std::exchange(to_refresh_, {})) {
    if (other != job) refresh(other);
  }
}

// A question that the user has yet to answer says more.
void Books::hold_for_repair(JobId job, const std::string& note) {
  if (state.of(job) != JobState::held || !notes_.contains(job) || !store::is_question(notes_.at(job)))
    set(job, JobState::held, note);
}

void Books::follow_tally(JobId job, const records::History& history) {
  const auto tally = records::tally(history, campaign.budget(job));
  if (tally.next == Tally::Next::wait_for_ending) {
    state.cores_in_use[job] = history.attempts.back().claim.cores;
    return set(job, JobState::running);
  }
  const auto decision = decisions.of(job);
  if (decision == Decision::skipped) return set(job, JobState::skipped, "`stint skip` was used on it");
  if (decision == Decision::cancelled)
    return set(job, JobState::failed, "it was cancelled. `stint retry` runs it again.");
  if (history.verdict)
    return set(job, history.verdict->is_skipped ? JobState::skipped : JobState::failed, history.verdict->cause);
  if (tally.next == Tally::Next::give_up) return set(job, JobState::failed, tally.cause);
  if (decision == Decision::held) return set(job, JobState::held, "`stint hold` keeps it back, until `stint release`");
  if (tally.next == Tally::Next::wait_for_repair) {
    awaiting_repair.insert(job);
    return hold_for_repair(job, "one of its inputs is missing or damaged");
  }
  if (tally.next == Tally::Next::wait_for_user) {
    const auto question = fmt::format("{}. Then: stint retry {} {}", tally.cause,
                                      shell_quote(campaign.layout.root.string()), graph.name(job));
    if (state.of(job) != JobState::held) {
      set(job, JobState::held, "it needs you");
      log("question", job, question);
    }
    return set(job, JobState::held, question);
  }
  if (breaker.holds(graph.section_of(job), job)) {
    return set(
        job, JobState::held,
        "many jobs of its section failed alike, so its retries are saved. Mend the cause, and `stint retry` them.");
  }
  if (!tally.bad_nodes.empty()) bad_nodes_of_job_[job] = tally.bad_nodes;
  if (!history.attempts.empty()) {
    state.demands[job] = {
        tally.not_before, tally.seconds,
        nodes_to_avoid(job).empty() ? 0 : parse_integer(world.store.fact("fresh:" + graph.name(job))).value_or(0)};
  }
  if (state.of(job) != JobState::queued) set(job, JobState::waiting);
}

// What the store has for a job whose only attempt was last seen running is known without a query.
std::vector<store::AttemptRow> Books::stored_attempts(JobId job, const std::string& name) {
  const auto last = last_attempts.find(job);
  if (last != last_attempts.end() && last->second.number == 1 && !last->second.ending)
    return {row_of(name, last->second)};
  return world.store.attempts(name);
}

void Books::record_attempts(JobId job, const std::string& name, const records::History& history) {
  const auto known = history.attempts.empty() ? std::vector<store::AttemptRow>{} : stored_attempts(job, name);
  for (const auto& attempt : history.attempts) {
    if (on_claim) on_claim(attempt.claim, job);
    if (known.size() <= static_cast<std::size_t>(attempt.number)) {
      for (const auto& change : attempt.changed_inputs) notice("input:" + change, change + ".", "input_changed");
    }
    auto row = row_of(name, attempt);
    const auto index = static_cast<std::size_t>(attempt.number - 1);
    if (index < known.size() && known[index].outcome == row.outcome) continue;
    // A runner that died may be found long after, and has cost nothing since.
    if (attempt.ending && !attempt.ending->by_runner) {
      const auto last_beat = parse_integer(ledger.last_beat(name, attempt.number)).value_or(row.started);
      row.ended = std::min(attempt.ending->ended, last_beat + campaign.config.heartbeat_seconds * kSecond);
    }
    world.store.put_attempt(row);
    record_cost(job, row, index < known.size() ? known[index].core_milliseconds() : 0);
    if (index >= known.size()) {
      const auto where =
          row.slurm_id.empty() ? "on this machine" : fmt::format("as Slurm job {} on {}", row.slurm_id, row.nodes);
      log("started", job,
          fmt::format("started {}{}", attempt.number > 1 ? fmt::format("attempt {} ", attempt.number) : "", where));
    }
    if (attempt.ending) record_ending(job, attempt, *attempt.ending);
  }
}

void Books::record_cost(JobId job, const store::AttemptRow& attempt, std::int64_t known_before) {
  state.spent_core_ms += attempt.core_milliseconds() - known_before;

  if (!campaign.rules.budget_core_ms || attempt.cores == 0) return;
  state.cores_granted[graph.section_of(job)] = attempt.cores;
  world.store.put_fact(fmt::format("granted:{}", graph.section_of(job)), std::to_string(attempt.cores));
}

void Books::record_ending(JobId job, const records::Attempt& attempt, const records::Ending& ending) {
  const auto section = graph.section_of(job);
  const auto took = spoken_duration(std::max<Time>(ending.ended - attempt.claim.started, 0));
  if (ending.outcome == Outcome::completed) {
    std::ranges::copy(breaker.note_success(section), std::back_inserter(to_refresh_));
    world.store.put_fact("fresh:" + graph.name(job), "");
    return log("completed", job, "completed in " + took);
  }
  log(name_of(ending.outcome), job, fmt::format("attempt {} ended after {}: {}", attempt.number, took, ending.detail));
  if (ending.is_free) return;
  // The slots queued by now know nothing of where it failed.
  world.store.put_fact("fresh:" + graph.name(job), std::to_string(state.next_slot));
  if (ending.outcome == Outcome::node_fail) {
    auto& faults = node_faults_[{campaign.site_of(job), attempt.claim.nodes}];
    faults = {faults.count + 1, world.now()};
  }
  if (ending.outcome != Outcome::failed && ending.outcome != Outcome::invalid_output) return;
  const auto way = name_of(ending.outcome) + std::to_string(ending.exit_code.value_or(-1));
  std::ranges::copy(breaker.note_failure(section, job, way, ending.ended), std::back_inserter(to_refresh_));
}

Strings Books::nodes_to_avoid(JobId job) const {
  const auto own = bad_nodes_of_job_.find(job);
  auto nodes = own == bad_nodes_of_job_.end() ? Strings{} : own->second;
  for (const auto& [where, faults] : node_faults_) {
    const auto& [site, node] = where;
    if (site == campaign.site_of(job) && faults.count >= 2 && world.now() - faults.last < kNodeBan && !node.empty())
      nodes.push_back(node);
  }
  return nodes;
}

host::Host& Books::host_at(std::size_t site) const { return site == kHere ? world.host : *world.clusters.at(site - 1); }

std::optional<std::vector<host::CommandResult>> Books::run_aside(std::size_t site, std::string_view purpose,
                                                                 const std::vector<host::Command>& commands,
                                                                 Time until) const {
  if (site == kHere || !world.is_lasting) return host_at(site).run_commands(commands);
  return world.clusters.at(site - 1)->run_aside(purpose, commands, until - world.now());
}

bool Books::is_up(std::size_t site) const {
  return site == kHere || (world.clusters.at(site - 1)->is_up() && !world.clusters.at(site - 1)->is_busy());
}

bool Books::is_any_busy() const { return std::ranges::any_of(world.clusters, &remote::Cluster::is_busy); }

std::optional<JobId> Books::out_of_reach(const std::vector<JobId>& jobs) const {
  const auto found = std::ranges::find_if(jobs, [&](JobId job) {
    if (can_reach(job)) return false;
    const auto name = graph.name(job);
    return world.clusters.at(campaign.site_of(job) - 1)->is_open(name) ||
           !world.host.list_folder(campaign.layout.job(name)).empty();
  });
  return found != jobs.end() ? std::optional(*found) : std::nullopt;
}

std::string Books::slot_log_tail(JobId job, const std::string& token) const {
  return can_reach(job)
             ? records::Ledger(host_of(job), campaign.sites[campaign.site_of(job)].layout).slot_log_tail(token)
             : "";
}

void Books::set(JobId job, JobState next, const std::string& note) {
  const auto old_note = notes_.find(job);
  if (state.of(job) == next && note == (old_note == notes_.end() ? "" : old_note->second)) return;
  // A user's command is logged once, however many jobs it names.
  const bool is_news = next >= JobState::failed && state.of(job) != next && decisions.of(job) == Decision::none;
  grid_->move(job, state.of(job), next);
  state.set(job, next);
  completions_.set(job, next == JobState::completed);
  notes_.erase(job);
  if (!note.empty()) notes_[job] = note;
  const std::string word(plan::kJobStateNames[index_of(next)]);
  world.store.put_job({graph.name(job), word, note});
  if (is_news) log("job_" + word, job, fmt::format("{}: {}", word, note));
}

void Books::withdraw(JobId job, const records::Withdrawal& withdrawal) {
  // A job that the store calls completed is never looked at again, so the store must hear of this first.
  set(job, JobState::waiting);
  commit();
  ledger.withdraw(graph.name(job), withdrawal);
}

void Books::give_verdict(JobId job, const records::Verdict& verdict) {
  world.confirm_lease();
  ledger.put_verdict(graph.name(job), verdict);
  refresh(job);
}

Time Books::stop_attempt(JobId job, const std::string& why) {
  const auto name = graph.name(job);
  auto attempts = ledger.history(name).attempts;
  if (attempts.empty()) return 0;
  if (!attempts.back().ending) {
    ledger.end(name, attempts.back().number,
               {.outcome = Outcome::cancelled, .ended = world.now(), .detail = why, .is_free = true});
    // A pack goes on with its other jobs.
    if (!attempts.back().claim.slurm_id.empty() && !attempts.back().claim.is_packed)
      slots_to_end.insert(attempts.back().claim.slot);
    attempts = ledger.history(name).attempts;
  }
  // A runner learns that it was stopped at its next heartbeat.
  const auto& ending = attempts.back().ending;
  return ending && !ending->by_runner ? ending->ended + (Time{2} * campaign.config.heartbeat_seconds + 3) * kSecond : 0;
}

bool Books::give_up_if_grown(JobId job, std::int64_t seconds, const std::string& slurm_says) {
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

void Books::note_attendance() {
  // The first start, as after `stint adopt`, follows no work of the campaign's.
  if (!last_attempts.empty() || !world.store.fact("attended").empty() || world.store.pace(1).jobs > 0)
    world.store.put_fact("attended", std::to_string(world.now()));
}

bool Books::was_attended_since(Time time) const {
  return parse_integer(world.store.fact("attended")).value_or(0) >= time;
}

void Books::outdate_archive_orders() {
  std::erase_if(ordered, [&](JobId job) { return campaign.declares(job).archive; });
}

void Books::log(std::string kind, std::optional<JobId> job, std::string text) {
  const store::Event event{world.now(), std::move(kind), job ? graph.name(*job) : "", std::move(text)};
  world.store.add_event(event);
  if (world.on_event) world.on_event(event, state.counts());
}

void Books::notice(const std::string& topic, const std::string& text, const std::string& kind) {
  if (world.store.fact("notice:" + topic) == text) return;
  world.store.put_fact("notice:" + topic, text);
  if (!text.empty()) log(kind, std::nullopt, text);
}

void Books::say_once(const std::string& text) {
  if (!world.store.fact("said:" + text).empty()) return;
  world.store.put_fact("said:" + text, "yes");
  log("notice", std::nullopt, text);
}

void Books::commit() {
  for (auto* cluster : world.clusters) cluster->flush();
  if (decisions.has_changes()) world.confirm_lease();
  decisions.save();
  for (const auto row : grid_->take_changed())
    world.store.put_fact(fmt::format("grid:{:03}", row), grid_->row(row).save());
  completions_.save(world.store);
  if (!world.store.has_changes()) return;
  for (std::size_t i = 0; i < state.counts().size(); ++i) {
    world.store.put_fact(fmt::format("count:{}", plan::kJobStateNames[i]), std::to_string(state.counts().at(i)));
  }
  world.store.put_fact("spent", std::to_string(state.spent_core_ms));
  world.store.put_fact("breaker", breaker.save());
  world.confirm_lease();
  world.store.commit();
}

}  // namespace stint::daemon
