#include "engine/ops/skipping.hpp"

#include "engine/campaign/orders.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/journal/codec.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/ops/machines.hpp"
#include "engine/ops/request.hpp"

namespace stint::ops {

using graph::JobId;

void roll_back_before_skip(OpenRun& run, const std::vector<JobId>& jobs) {
  host::LocalHost host;
  journal::Ledger ledger(host, run.layout);
  std::vector<JobId> tried;
  std::ranges::copy_if(jobs, std::back_inserter(tried), [&](JobId job) {
    const auto name = run.graph().name(job);
    if (run.store().attempts(name).empty()) return false;
    const auto history = ledger.read(name);
    return std::ranges::any_of(history.since_last_seal(), &journal::Attempt::has_started_script);
  });
  if (tried.empty()) return;
  const auto may_start = [&](JobId job) { return run.progress().state.of(job) != plan::JobState::failed; };
  if (std::ranges::any_of(tried, may_start))
    send(run, {.verb = journal::Verb::hold, .jobs = names_of(run.graph(), tried)});
  const auto campaign = run.campaign();
  require_folders_kept(*campaign);
  Machines machines(*campaign);
  for (const JobId job : tried) {
    try {
      machines.run_runner(campaign->site_of(job), "roll-back",
                          journal::encode(make_order(*campaign, run.progress().state, ledger, job)));
    } catch (const std::exception& error) {
      fmt::print(stderr, "stint: warning: check what {} has left: {}.\n", campaign->graph.name(job), error.what());
    }
  }
}

}  // namespace stint::ops
