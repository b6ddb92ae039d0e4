#include "engine/ops/restore_jobs.hpp"

#include "engine/campaign/run_directory.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/ops/machines.hpp"
#include "engine/ops/request.hpp"
#include "engine/runner/calls/remote_calls.hpp"
#include "transfer/names.hpp"

namespace stint::ops {

bool is_campaign(const std::string& folder) {
  return is_run_directory(folder) && !std::filesystem::exists(host::Path(folder) / transfer::kManifestName);
}

transfer::RestoreReport restore_jobs(const std::string& run_dir, const Strings& patterns,
                                     const std::function<void(const transfer::Progress&)>& on_progress,
                                     const std::function<void(OpenRun&, const journal::Answer&)>& after_retry) {
  OpenRun run(run_dir);
  const auto& progress = run.progress();
  host::LocalHost host;
  journal::Ledger ledger(host, run.layout);
  auto jobs = select(progress, {patterns});
  // The files that held jobs have found missing or changed, with those jobs.
  std::multimap<std::string, std::string> missed;
  for (const auto& row : run.store().jobs_in_state("held", -1)) {
    const auto record = ledger.read(row.name);
    const auto& last = record.last_attempt();
    for (const auto& bad :
         last.is_answered ? std::vector<journal::BadInput>{} : last.ending.value_or(journal::Ending{}).bad_inputs)
      missed.emplace(bad.found.path, row.name);
  }
  std::set<std::string> waiting;
  bool has_archived_files = false;
  // Of two jobs that sealed one name, the later one's file is wanted.
  std::ranges::sort(jobs, {}, [&](graph::JobId job) { return progress.state.rank(job); });
  const auto campaign = run.campaign();
  Machines machines(*campaign);
  std::map<std::tuple<std::size_t, std::string, std::string>, transfer::RestoreRequest> requests;
  for (const auto job : jobs) {
    const auto name = progress.graph.name(job);
    for (const auto& purged : ledger.read(name).purged()) {
      has_archived_files = true;
      auto& request = requests
                          .try_emplace({campaign->site_of(job), purged.to, purged.from},
                                       transfer::RestoreRequest{.archive = purged.to,
                                                                .into = purged.from,
                                                                .ssh_config = purged.ssh_config,
                                                                .via = purged.via,
                                                                .on_progress = on_progress})
                          .first->second;
      const auto files = ledger.seal(name).value_or(journal::Seal{}).snapshot.files;
      Strings patterns_of_files;
      for (const auto& file : files) patterns_of_files.push_back(host::escape_glob(file.path));
      const auto counts = machines.at(campaign->site_of(job)).count_files(patterns_of_files);
      for (std::size_t i = 0; i < files.size(); ++i) {
        const auto& file = files[i];
        // A file that exists may be a later job's version, so it is replaced only if a held job waits for it.
        const auto [first, last] = missed.equal_range(file.path);
        const auto below = purged.name_of(file.path);
        if (below && ((file.has_content() && counts[i] == 0) || first != last)) request.exact[*below] = file.sha256;
        for (auto each = first; below && each != last; ++each) waiting.insert(each->second);
      }
    }
  }
  std::erase_if(requests, [](const auto& entry) { return entry.second.exact.empty(); });
  if (!has_archived_files)
    throw UserError("no sealed file of {} has been archived. For other files: stint restore ARCHIVE INTO PATTERN",
                    join(patterns, " "));
  transfer::RestoreReport sum;
  for (const auto& [where, request] : requests) {
    const auto site = std::get<0>(where);
    auto report =
        site == kHere
            ? transfer::restore(request)
            : runner::restore_report_of(machines.run_runner(site, "restore", runner::restore_request_text(request)));
    sum.files += report.files;
    sum.bytes += report.bytes;
    sum.present += report.present;
    std::ranges::move(report.notices, std::back_inserter(sum.notices));
  }
  if (!waiting.empty())
    after_retry(run, send(run, {.verb = journal::Verb::retry, .jobs = {waiting.begin(), waiting.end()}}));
  return sum;
}

}  // namespace stint::ops
