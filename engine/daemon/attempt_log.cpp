#include "engine/daemon/attempt_log.hpp"

#include "base/names.hpp"

namespace stint::daemon {
namespace {

using journal::Outcome;

constexpr Time kNodeBan = kHour;

std::string name_of(Outcome outcome) { return std::string(journal::kOutcomeNames[index_of(outcome)]); }

store::AttemptRow row_of(const std::string& job, const journal::Attempt& attempt) {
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
    row.billed = ending->billed;
  }
  return row;
}

}  // namespace

AttemptLog::AttemptLog(const Campaign& campaign, const Ports& ports, Events& events, journal::Ledger& ledger,
                       plan::Conditions& conditions)
    : breaker(campaign.config.poll_seconds * kSecond),
      campaign_(campaign),
      ports_(ports),
      events_(events),
      ledger_(ledger),
      conditions_(conditions) {}

void AttemptLog::add_removed(const std::string& job) {
  const auto record = ledger_.read(job);
  for (const auto& attempt : record.attempts) {
    ports_.store.put_attempt(row_of(job, attempt));
    conditions_.spent_core_ms += row_of(job, attempt).core_milliseconds();
  }
}

void AttemptLog::set_bad_nodes(JobId job, Strings nodes) {
  bad_nodes_of_job_.erase(job);
  if (!nodes.empty()) bad_nodes_of_job_[job] = std::move(nodes);
}

std::vector<JobId> AttemptLog::add(JobId job, const journal::JobRecord& record, const journal::Attempt* last_seen) {
  if (record.attempts.empty()) return {};
  const auto name = campaign_.graph.name(job);
  // What the store has for a job whose only attempt was last seen running is known without a query.
  const auto known = last_seen != nullptr && last_seen->number == 1 && !last_seen->ending
                         ? std::vector{row_of(name, *last_seen)}
                         : ports_.store.attempts(name);
  if (record.attempts.size() > 1) {
    const auto decided = record.seal ? record.seal->decided : journal::Decided{};
    ports_.store.put_fact("remedied:" + name,
                          decided.remedy.empty() ? "" : decided.remedy + "\n" + join(decided.remedy_changes, "; "));
  }
  std::vector<JobId> others;
  for (const auto& attempt : record.attempts) {
    if (on_claim) on_claim(attempt.claim, job);
    if (known.size() <= static_cast<std::size_t>(attempt.number)) {
      for (const auto& change : attempt.changed_inputs)
        events_.notice("input:" + change, change + ".", "input_changed");
    }
    auto row = row_of(name, attempt);
    const auto index = static_cast<std::size_t>(attempt.number - 1);
    if (index < known.size() && known[index].outcome == row.outcome) continue;
    // A runner that died may be found long after, and has cost nothing since.
    if (attempt.ending && !attempt.ending->by_runner) {
      const auto last_beat = parse_integer(ledger_.last_beat(name, attempt.number)).value_or(row.started);
      row.ended = std::min(attempt.ending->ended, last_beat + campaign_.config.heartbeat_seconds * kSecond);
    }
    ports_.store.put_attempt(row);
    record_cost(job, row, index < known.size() ? known[index].core_milliseconds() : 0);
    if (index >= known.size()) {
      const auto& hosts = campaign_.platform_of(job).login.hosts;
      const auto where = row.slurm_id.empty() ? "on " + (hosts.empty() ? "this machine" : join(hosts, " or "))
                                              : fmt::format("as Slurm job {} on {}", row.slurm_id, row.nodes);
      events_.log(
          "started", job,
          fmt::format("started {}{}", attempt.number > 1 ? fmt::format("attempt {} ", attempt.number) : "", where));
    }
    if (attempt.ending) std::ranges::copy(record_ending(job, attempt, *attempt.ending), std::back_inserter(others));
  }
  return others;
}

void AttemptLog::record_cost(JobId job, const store::AttemptRow& attempt, std::int64_t known_before) {
  conditions_.spent_core_ms += attempt.core_milliseconds() - known_before;

  // The billing is known only once an attempt has ended.
  const auto section = campaign_.graph.section_of(job);
  if (!campaign_.rules.budget_core_ms || attempt.cores == 0 ||
      (attempt.billed == 0 && billed_sections_.contains(section)))
    return;
  if (attempt.billed > 0) billed_sections_.insert(section);
  conditions_.cores_granted[section] = attempt.charged_cores();
  ports_.store.put_fact(fmt::format("granted:{}", section), std::to_string(attempt.charged_cores()));
}

std::vector<JobId> AttemptLog::record_ending(JobId job, const journal::Attempt& attempt,
                                             const journal::Ending& ending) {
  const auto section = campaign_.graph.section_of(job);
  const auto took = spoken_duration(std::max<Time>(ending.ended - attempt.claim.started, 0));
  note_times(section, attempt.claim, ending);
  if (ending.outcome == Outcome::completed) {
    ports_.store.put_fact("fresh:" + campaign_.graph.name(job), "");
    events_.log("completed", job, "completed in " + took);

    const auto freed = breaker.note_success(section);
    return {freed.begin(), freed.end()};
  }

  events_.log(name_of(ending.outcome), job,
              fmt::format("attempt {} ended after {}: {}", attempt.number, took, ending.detail));
  if (ending.is_free || !ending.remedy.empty()) return {};
  // The slots that are queued already do not exclude the node that failed, so the retry may need a newer one.
  ports_.store.put_fact("fresh:" + campaign_.graph.name(job), std::to_string(conditions_.next_slot));
  if (ending.outcome == Outcome::node_fail) {
    auto& faults = node_faults_[{campaign_.site_of(job), attempt.claim.nodes}];
    faults = {faults.count + 1, ports_.now()};
  }
  if (ending.outcome != Outcome::failed && ending.outcome != Outcome::invalid_output) return {};
  const auto way = name_of(ending.outcome) + std::to_string(ending.exit_code.value_or(-1));
  const auto held = breaker.note_failure(section, job, way, ending.ended);
  return {held.begin(), held.end()};
}

plan::Times AttemptLog::times_of(std::size_t section) const {
  return plan::Times::load(ports_.store.fact("times:" + campaign_.workflow.sections[section].name));
}

void AttemptLog::note_times(std::size_t section, const journal::Claim& claim, const journal::Ending& ending) {
  auto times = times_of(section);
  times.add(claim.queued > 0 ? std::max<Time>(claim.started - claim.queued, 0) : 0,
            std::max<Time>(ending.ended - claim.started, 0), ending.outcome == Outcome::completed);
  ports_.store.put_fact("times:" + campaign_.workflow.sections[section].name, times.save());
}

Strings AttemptLog::nodes_to_avoid(JobId job) const {
  const auto own = bad_nodes_of_job_.find(job);
  auto nodes = own == bad_nodes_of_job_.end() ? Strings{} : own->second;
  for (const auto& [where, faults] : node_faults_) {
    const auto& [site, node] = where;
    if (site == campaign_.site_of(job) && faults.count >= 2 && ports_.now() - faults.last < kNodeBan && !node.empty())
      nodes.push_back(node);
  }
  return nodes;
}

}  // namespace stint::daemon
