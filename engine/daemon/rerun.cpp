#include "engine/daemon/rerun.hpp"

#include <ranges>

#include "engine/campaign/overlaps.hpp"
#include "engine/journal/lineage.hpp"
#include "host/remote.hpp"

namespace stint::daemon {
namespace {

// Whether an ancestor, or a job beside this one, has sealed the file as it is now.
bool is_anothers(JobTable& table, JobId job, const journal::FileRecord& file) {
  Strings others;
  for (const auto& parent : table.graph.parents(job)) others.push_back(table.graph.name(parent.job));
  for (const auto& rival : table.campaign.overlaps().rivals_of(job, table.state)) others.push_back(rival.job);
  return journal::Lineage(table.ledger, std::move(others)).has_sealed(file);
}

// With `takes_changed`, it also takes a file that has been touched, restored or edited since, so that the job does not
// meet it.
void quarantine(JobTable& table, JobId job, const journal::JobRecord& record, bool takes_changed) {
  const auto seal = record.seal.value_or(record.withdrawal.value_or(journal::Withdrawal{}).seal);
  if (seal.snapshot.files.empty() || !(table.campaign.declares(job).files() || record.worker_of(seal).before)) return;
  const auto files = table.campaign.files(job);
  auto& host = table.sites.host_of(job);
  for (const auto& file : seal.snapshot.files) {
    // An adopted job may have linked a folder of another run.
    if (record.passes_on(seal, file) || (seal.attempt == 0 && !links_above(host, file.path, files.work_dir).empty()))
      continue;
    const auto stamp = host.stamp_of(file.path);
    const bool is_as_sealed = file.link.empty()
                                  ? stamp && stamp->size == file.size && stamp->modified_ns == file.modified_ns
                                  : host.link_of(file.path) == file.link;
    // Only a runner can tell who else has written a file that no glob names.
    if (!is_as_sealed && (!stamp || !takes_changed || file.is_auto ||
                          is_anothers(table, job, {file.path, stamp->size, stamp->modified_ns})))
      continue;
    try {
      host.move_aside(file.path, journal::Aside{files.aside_dir}.quarantined(table.graph.name(job), seal.attempt,
                                                                             file.path, files.work_dir));
    } catch (const Failure&) {
      // A runner that has yet to learn that it is stopped may have moved it first.
      if (host.stamp_of(file.path) == stamp) throw;
    }
  }
}

}  // namespace

journal::Answer rerun(JobTable& table, const std::vector<JobId>& jobs, const std::string& why) {
  for (const JobId job : jobs) {
    if (table.decisions().of(job) != Decision::held) table.decide(job, Decision::none);
  }
  Time not_before = 0;
  bool has_unsealed_work = false;
  std::vector<JobId> begun;
  std::vector<JobId> dying;
  for (const JobId job : table.graph.with_descendants(jobs)) {
    not_before = std::max(not_before, table.stop(job, why));
    const auto record = table.ledger.read(table.graph.name(job));
    if (record.attempts.empty() && !record.seal && !record.withdrawal && table.state.of(job) <= JobState::queued)
      continue;
    has_unsealed_work =
        has_unsealed_work ||
        (!record.seal && std::ranges::any_of(record.since_last_seal(), &journal::Attempt::has_started_script));
    begun.push_back(job);
    if (table.may_be_dying(record)) dying.push_back(job);
  }
  // Only the named jobs must wait for dying attempts, since the rest descend from them. Other members' attempts do not
  // count, since members do not write each other's files.
  const std::unordered_set<JobId> named(jobs.begin(), jobs.end());
  const auto dying_beside = [&](JobId job) {
    Strings names;
    for (const JobId other : named.contains(job) ? std::span(dying) : std::span<JobId>()) {
      const auto [low, high] = std::minmax({table.graph.place(job).member, table.graph.place(other).member});
      if (other != job && (low == high || low == graph::Place::kNone)) names.push_back(table.graph.name(other));
    }
    return names;
  };
  for (const JobId job : begun) table.unsettle(job);
  table.outdate_archive_orders();
  journal::Answer answer{std::ssize(begun)};
  for (const JobId job : std::views::reverse(begun)) {
    const auto record = table.ledger.read(table.graph.name(job));
    // An attempt that was cut short may have overwritten sealed files, which the next runner must then move.
    table.reset_retries(job, journal::Reset{not_before, !has_unsealed_work, dying_beside(job),
                                            static_cast<int>(record.attempts.size())});
    // After an earlier rerun, what is there now may be what the user wants it to start from.
    const bool was_cleared = !record.seal && record.withdrawal && record.withdrawal->is_cleared;
    try {
      quarantine(table, job, record, !has_unsealed_work && !was_cleared);
    } catch (const host::Unreachable&) {
      throw;
    } catch (const Failure& error) {
      const auto cause =
          fmt::format("its old files cannot be cleared away: {}. Mend that, and `stint retry` it.", error.what());
      table.append(job, journal::Revoked{not_before, false, dying_beside(job)});
      table.append(job, journal::Blocked{.verdict = journal::Verdict{.cause = cause}});
      answer.refusal = fmt::format("{} was reset, and has failed: {}", table.graph.name(job), cause);
    }
  }
  for (const JobId job : begun) table.refresh(job);
  return answer;
}

}  // namespace stint::daemon
