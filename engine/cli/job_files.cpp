#include "engine/cli/job_files.hpp"

#include "engine/cli/machines.hpp"
#include "engine/cli/request.hpp"
#include "engine/daemon/orders.hpp"
#include "engine/daemon/run_directory.hpp"
#include "engine/records/codec.hpp"

namespace stint::cli {
namespace {

using graph::JobId;

// A restart of the job before it in its lane that is neither in place, nor kept, nor in the archive.
std::optional<std::string> lost_restart(const daemon::Campaign& campaign, records::Ledger& ledger, JobId job) {
  const auto previous = campaign.lanes().previous(job);
  const auto seal =
      previous && campaign.declares(job).restarts ? ledger.seal(campaign.graph.name(*previous)) : std::nullopt;
  if (!seal) return std::nullopt;
  const auto name = campaign.graph.name(job);
  const auto own = ledger.seal(name).value_or(records::Seal{}).snapshot.files;
  const auto purges = ledger.purged(campaign.graph.name(*previous));
  const auto consumed = ledger.consumed(campaign.graph.name(*previous), seal->attempt);
  const auto kept = records::Aside{campaign.files(job).aside_dir}.kept() / records::spread(name);
  for (const auto& file : seal->snapshot.files) {
    const bool is_in_place =
        host::stamp_of(file.path) && std::ranges::count(own, file.path, &records::FileRecord::path) == 0;
    const bool is_archived = std::ranges::any_of(
        purges, [&](const records::Purged& purged) { return purged.name_of(file.path).has_value(); });
    const bool was_moved =
        std::ranges::any_of(consumed, [&](const records::Consumed& each) { return each.lists(file.path); });
    if (file.is_restart && file.link.empty() && !is_in_place && !is_archived && !was_moved &&
        !host::stamp_of(kept / file.sha256))
      return file.path;
  }
  return std::nullopt;
}

}  // namespace

void check_inputs_of_rerun(OpenRun& run, const std::vector<JobId>& jobs) {
  const auto campaign = daemon::frozen_campaign(run.layout);
  const auto& graph = campaign->graph;
  host::LocalHost host;
  records::Ledger ledger(host, run.layout);
  const std::set<JobId> redone(jobs.begin(), jobs.end());
  std::set<JobId> parents;
  for (const JobId job : jobs) {
    // For files on another machine, the daemon asks once a runner has found them gone.
    if (campaign->site_of(job) != daemon::kHere) continue;
    for (const auto& parent : graph.parents(job)) parents.insert(parent.job);
    const auto previous = campaign->lanes().previous(job);
    const auto lost = previous && !redone.contains(*previous) ? lost_restart(*campaign, ledger, job) : std::nullopt;
    if (!lost) continue;
    JobId possible = *previous;
    while (lost_restart(*campaign, ledger, possible)) --possible;
    throw UserError(
        "{} starts from a version of {} that is gone, and is no longer kept (see SEAL.KEEP and SEAL.RETAIN). Rerun "
        "from {}.",
        graph.name(job), *lost, graph.name(possible));
  }
  Strings purged;
  for (const JobId parent : parents) {
    if (!redone.contains(parent) && ledger.lacks_purged_files(graph.name(parent))) purged.push_back(graph.name(parent));
  }
  if (!purged.empty())
    fmt::print(stderr, "stint: files of their parents are in the archive. To bring them back: stint restore {} {}\n",
               run.shown(), join(purged, " "));
}

void roll_back_before_skip(OpenRun& run, const std::vector<JobId>& jobs) {
  host::LocalHost host;
  records::Ledger ledger(host, run.layout);
  std::vector<JobId> tried;
  std::ranges::copy_if(jobs, std::back_inserter(tried), [&](JobId job) {
    const auto name = run.graph().name(job);
    if (run.store().attempts(name).empty()) return false;
    const auto history = ledger.history(name);
    return std::ranges::any_of(history.since_last_seal(), &records::Attempt::has_started_script);
  });
  if (tried.empty()) return;
  const auto may_start = [&](JobId job) { return run.progress().state.of(job) != plan::JobState::failed; };
  if (std::ranges::any_of(tried, may_start))
    send(run, {.verb = records::Verb::hold, .jobs = names_of(run.graph(), tried)});
  const auto campaign = daemon::frozen_campaign(run.layout);
  Machines machines(*campaign);
  for (const JobId job : tried) {
    try {
      machines.run_runner(campaign->site_of(job), "roll-back",
                          records::encode(daemon::make_order(*campaign, run.progress().state, ledger, job)));
    } catch (const std::exception& error) {
      fmt::print(stderr, "stint: warning: check what {} has left: {}.\n", campaign->graph.name(job), error.what());
    }
  }
}

}  // namespace stint::cli
