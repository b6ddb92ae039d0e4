#include "engine/cli/job_files.hpp"

#include "engine/cli/machines.hpp"
#include "engine/cli/request.hpp"
#include "engine/daemon/orders.hpp"
#include "engine/daemon/run_directory.hpp"
#include "engine/records/codec.hpp"

namespace stint::cli {
namespace {

using graph::JobId;

// What is known of the files that jobs would start from. On a machine that is unreachable, all count as there.
class Inputs {
 public:
  explicit Inputs(const daemon::Campaign& campaign)
      : campaign_(campaign), machines_(campaign, Machines::Questions::none), ledger_(here_, campaign.layout) {}

  struct Lost {
    JobId maker;
    std::string path;
  };
  // A restart that the job starts from, and that is neither in place, nor kept, nor in the archive.
  std::optional<Lost> lost_restart(JobId job, const std::set<JobId>& redone) {
    if (!campaign_.declares(job).restarts) return std::nullopt;
    const auto previous = campaign_.lanes().previous(job);
    auto makers = previous ? std::vector{*previous} : std::vector<JobId>{};
    for (const auto& parent : previous ? std::span<const graph::Link>() : campaign_.graph.direct_parents(job)) {
      if (campaign_.declares(parent.job).restarts && campaign_.site_of(parent.job) == campaign_.site_of(job))
        makers.push_back(parent.job);
    }
    if (std::ranges::all_of(makers, [&](JobId maker) { return redone.contains(maker); })) return std::nullopt;
    // Only the newest seal of a path counts.
    std::ranges::sort(makers, std::greater{},
                      [&](JobId maker) { return std::pair(campaign_.graph.depth(maker), maker); });
    std::set<std::string> covered;
    for (const JobId maker : makers) {
      auto seal = ledger_.seal(campaign_.graph.name(maker)).value_or(records::Seal{});
      std::erase_if(seal.snapshot.files,
                    [&](const records::FileRecord& file) { return !covered.insert(file.path).second; });
      if (auto path = redone.contains(maker) ? std::nullopt : lost_restart_in(seal, maker, job))
        return Lost{maker, *path};
    }
    return std::nullopt;
  }

  bool lacks_purged_files(JobId job) {
    Strings paths;
    for (const auto& purged : ledger_.purged(campaign_.graph.name(job))) {
      for (const auto& name : purged.names) paths.push_back(host::Path(purged.from) / name);
    }
    return std::ranges::count(count(job, paths), 0) > 0;
  }

 private:
  std::optional<std::string> lost_restart_in(const records::Seal& seal, JobId maker, JobId job) {
    const auto name = campaign_.graph.name(job);
    const auto own = ledger_.seal(name).value_or(records::Seal{}).snapshot.files;
    const auto purges = ledger_.purged(campaign_.graph.name(maker));
    const auto consumed = ledger_.consumed(campaign_.graph.name(maker), seal.attempt);
    const auto kept = records::Aside{campaign_.files(job).aside_dir}.kept() / records::spread(name);
    Strings places;  // Each restart, and then its copy.
    for (const auto& file : seal.snapshot.files) {
      const bool is_archived = std::ranges::any_of(
          purges, [&](const records::Purged& purged) { return purged.name_of(file.path).has_value(); });
      const bool was_moved =
          std::ranges::any_of(consumed, [&](const records::Consumed& each) { return each.lists(file.path); });
      if (file.is_restart && file.link.empty() && !is_archived && !was_moved)
        places.insert(places.end(), {file.path, kept / file.sha256});
    }
    const auto counts = count(job, places);
    for (std::size_t at = 0; at < counts.size(); at += 2) {
      const bool is_in_place = counts[at] > 0 && std::ranges::count(own, places[at], &records::FileRecord::path) == 0;
      if (!is_in_place && counts[at + 1] == 0) return places[at];
    }
    return std::nullopt;
  }

  // 1 or 0 for each path, in one round trip. Nothing if the job's machine is unreachable.
  std::vector<std::int64_t> count(JobId job, Strings paths) {
    const auto site = campaign_.site_of(job);
    if (paths.empty() || unreachable_.contains(site)) return {};
    for (auto& path : paths) path = host::escape_glob(path);
    try {
      return machines_.at(site).count_files(paths);
    } catch (const host::Unreachable& error) {
      unreachable_.insert(site);
      fmt::print(stderr, "stint: warning: cannot look for the files that the jobs start from. {}\n", error.what());
      return {};
    }
  }

  const daemon::Campaign& campaign_;
  Machines machines_;
  host::LocalHost here_;
  records::Ledger ledger_;
  std::set<std::size_t> unreachable_;
};

}  // namespace

void check_inputs_of_rerun(OpenRun& run, const daemon::Campaign& campaign, const std::vector<JobId>& jobs) {
  const auto& graph = campaign.graph;
  Inputs inputs(campaign);
  const std::set<JobId> redone(jobs.begin(), jobs.end());
  std::set<JobId> parents;
  for (const JobId job : jobs) {
    for (const auto& parent : graph.parents(job)) parents.insert(parent.job);
    const auto lost = inputs.lost_restart(job, redone);
    if (!lost) continue;
    JobId possible = lost->maker;
    while (const auto earlier = inputs.lost_restart(possible, {})) possible = earlier->maker;
    throw UserError(
        "{} starts from a version of {} that is gone, and is no longer kept (see SEAL.KEEP and SEAL.RETAIN). Rerun "
        "from {}.",
        graph.name(job), lost->path, graph.name(possible));
  }
  Strings purged;
  for (const JobId parent : parents) {
    if (!redone.contains(parent) && inputs.lacks_purged_files(parent)) purged.push_back(graph.name(parent));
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
