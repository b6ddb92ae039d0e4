#include "engine/daemon/books.hpp"

#include <algorithm>

#include "engine/records/tally.hpp"
#include "support/names.hpp"

namespace stint::daemon {
namespace {

using records::Outcome;
using records::Tally;

constexpr Time kNodeBan = 3600 * kSecond;

std::string name_of(Outcome outcome) { return std::string(records::kOutcomeNames[index_of(outcome)]); }

store::AttemptRow row_of(const std::string& job, const records::Attempt& attempt) {
  const auto& claim = attempt.claim;
  const auto& ending = attempt.ending;
  if (!ending) return {job, attempt.number, name_of(Outcome::running), claim.slurm_id, claim.nodes, claim.started};
  return {job,           attempt.number, name_of(ending->outcome), claim.slurm_id, claim.nodes,
          claim.started, ending->ended,  ending->exit_code,        ending->detail};
}

}  // namespace

Books::Books(const Campaign& of, Surroundings surroundings)
    : campaign(of),
      graph(of.graph),
      world(std::move(surroundings)),
      ledger(world.host, of.layout),
      state(of.graph),
      breaker(of.config.poll_seconds * kSecond) {}

void Books::load() {
  breaker.load(world.store.fact("breaker"));
  std::set<plan::State::Rank> unsettled;
  world.store.for_each_job([&](const store::JobRow& row) {
    const auto job = graph.find(row.name);
    const auto stored = enum_named<JobState>(plan::kJobStateNames, row.state);
    if (!job || !stored) throw store::Damaged("the database knows a job \"{}\" that the campaign lacks.", row.name);
    if (*stored != JobState::waiting) state.set(*job, *stored);
    if (!row.note.empty()) notes_[*job] = row.note;
    if (*stored != JobState::completed) unsettled.insert(state.rank(*job));
  });
  if (world.store.fact("state").empty()) {
    const auto recorded = ledger.recorded_jobs();
    for (const auto& name : recorded) {
      if (const auto job = graph.find(name)) unsettled.insert(state.rank(*job));
    }
    was_rebuilt = !recorded.empty();
    if (was_rebuilt) log("notice", std::nullopt, "rebuilding the database from the records");
  }
  for (const auto& [depth, job] : unsettled) refresh(job);
}

void Books::refresh_lane_from(JobId job) {
  for (;; ++job) {
    if (state.of(job) != JobState::completed) refresh(job);
    if (!state.is_done(job) || !campaign.lanes().next(job)) return;
  }
}

bool Books::builds_on_withdrawn_seal(JobId job) const {
  if (suspended.empty() && revoked.empty()) return false;
  return std::ranges::any_of(graph.parents(job), [&](const graph::Link& parent) {
    return parent.condition == 0 && (revoked.contains(parent.job) || suspended.contains(state.rank(parent.job)));
  });
}

void Books::refresh(JobId job) {
  const auto name = graph.name(job);
  auto history = ledger.history(name);
  if (history.seal && builds_on_withdrawn_seal(job)) {
    withdraw(job, {*history.seal});
    history = ledger.history(name);
  }
  if (history.seal) set(job, JobState::completed);  // First, so that the events below show it counted.
  record_attempts(job, name, history);
  has_changed = true;
  state.demands.erase(job);
  last_attempts.erase(job);
  awaiting_repair.erase(job);
  suspended.erase(state.rank(job));
  revoked.erase(job);
  if (!history.seal && !history.attempts.empty()) last_attempts[job] = history.attempts.back();
  if (!history.seal) state.set_steps(job, history.attempts.empty() ? 0 : history.attempts.back().steps);

  if (history.seal) {
    bad_nodes_of_job_.erase(job);
    ordered.erase(job);
  } else if (history.withdrawal && !history.withdrawal->must_rerun) {
    suspended.insert(state.rank(job));
    set(job, JobState::held, "an ancestor is being redone; its seal stands if that gives the same bytes");
  } else {
    if (history.withdrawal) revoked.insert(job);
    follow_tally(job, history);
  }
  if (state.of(job) != JobState::held && state.of(job) != JobState::running) breaker.forget(graph.section_of(job), job);
  for (const JobId other : std::exchange(to_refresh_, {})) {
    if (other != job) refresh(other);
  }
}

void Books::follow_tally(JobId job, const records::History& history) {
  const auto tally = records::tally(history, campaign.budget(job));
  if (tally.next == Tally::Next::wait_for_ending) return set(job, JobState::running);
  if (history.verdict)
    return set(job, history.verdict->is_skipped ? JobState::skipped : JobState::failed, history.verdict->cause);
  if (tally.next == Tally::Next::give_up) return set(job, JobState::failed, tally.cause);
  if (tally.next == Tally::Next::wait_for_repair) {
    awaiting_repair.insert(job);
    return set(job, JobState::held, "one of its inputs is damaged");
  }
  if (breaker.holds(graph.section_of(job), job)) {
    return set(
        job, JobState::held,
        "many jobs of its section failed alike, so its retries are saved. Mend the cause, and `stint run` again.");
  }
  if (!tally.bad_nodes.empty()) bad_nodes_of_job_[job] = tally.bad_nodes;
  if (!history.attempts.empty()) {
    state.demands[job] = {
        tally.not_before, tally.seconds,
        nodes_to_avoid(job).empty() ? 0 : parse_integer(world.store.fact("fresh:" + graph.name(job))).value_or(0)};
  }
  if (state.of(job) != JobState::queued) set(job, JobState::waiting);
}

void Books::record_attempts(JobId job, const std::string& name, const records::History& history) {
  const auto known = history.attempts.empty() ? std::vector<store::AttemptRow>{} : world.store.attempts(name);
  for (const auto& attempt : history.attempts) {
    if (on_claim) on_claim(attempt.claim.slot, job);
    const auto row = row_of(name, attempt);
    const auto index = static_cast<std::size_t>(attempt.number - 1);
    if (index < known.size() && known[index].outcome == row.outcome) continue;
    world.store.put_attempt(row);
    if (index >= known.size()) {
      const auto where =
          row.slurm_id.empty() ? "on this machine" : fmt::format("as Slurm job {} on {}", row.slurm_id, row.nodes);
      log("started", job,
          fmt::format("started {}{}", attempt.number > 1 ? fmt::format("attempt {} ", attempt.number) : "", where));
    }
    if (attempt.ending) record_ending(job, attempt, *attempt.ending);
  }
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
  if (ending.outcome == Outcome::node_fail)
    node_faults_[attempt.claim.nodes] = {node_faults_[attempt.claim.nodes].count + 1, world.now()};
  if (ending.outcome != Outcome::failed && ending.outcome != Outcome::invalid_output) return;
  const auto way = name_of(ending.outcome) + std::to_string(ending.exit_code.value_or(-1));
  std::ranges::copy(breaker.note_failure(section, job, way, ending.ended), std::back_inserter(to_refresh_));
}

Strings Books::nodes_to_avoid(JobId job) const {
  const auto own = bad_nodes_of_job_.find(job);
  auto nodes = own == bad_nodes_of_job_.end() ? Strings{} : own->second;
  for (const auto& [node, faults] : node_faults_) {
    if (faults.count >= 2 && world.now() - faults.last < kNodeBan && !node.empty()) nodes.push_back(node);
  }
  return nodes;
}

void Books::set(JobId job, JobState next, const std::string& note) {
  const auto old_note = notes_.find(job);
  if (state.of(job) == next && note == (old_note == notes_.end() ? "" : old_note->second)) return;
  const bool is_news = next >= JobState::failed && state.of(job) != next;
  state.set(job, next);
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

void Books::log(std::string kind, std::optional<JobId> job, std::string text) {
  const store::Event event{world.now(), std::move(kind), job ? graph.name(*job) : "", std::move(text)};
  world.store.add_event(event);
  if (world.on_event) world.on_event(event, state.counts());
}

void Books::notice(const std::string& topic, const std::string& text) {
  if (world.store.fact("notice:" + topic) == text) return;
  world.store.put_fact("notice:" + topic, text);
  if (!text.empty()) log("notice", std::nullopt, text);
}

void Books::commit() {
  if (!world.store.has_changes()) return;
  for (std::size_t i = 0; i < state.counts().size(); ++i) {
    world.store.put_fact(fmt::format("count:{}", plan::kJobStateNames[i]), std::to_string(state.counts().at(i)));
  }
  world.store.put_fact("breaker", breaker.save());
  world.confirm_lease();
  world.store.commit();
}

}  // namespace stint::daemon
