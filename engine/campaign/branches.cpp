#include "engine/campaign/branches.hpp"

#include "engine/campaign/run_directory.hpp"
#include "engine/journal/ledger.hpp"

namespace stint {

journal::Branch look_up_branch(const Campaign& campaign, const workflow::Branch& branch) {
  if (!is_run_directory(branch.run))
    throw UserError(
        "its BRANCH.RUN is {}, which holds no campaign. Correct it and `stint reload`, or start that campaign. Then "
        "`stint retry` the job.",
        branch.run.string());
  auto& parent = campaign.branched_from[branch.run];
  // A reload may have added the job.
  if (!parent || !parent->graph.find(branch.job)) parent = frozen_campaign({branch.run});
  const auto job = parent->graph.find(branch.job);
  if (!job)
    throw UserError("its BRANCH.JOB is {}, and {} has no such job. This lists them: stint jobs {}", branch.job,
                    branch.run.string(), shell_quote(branch.run.string()));

  host::LocalHost here;
  journal::Ledger ledger(here, {branch.run});
  const auto seal = ledger.seal(branch.job);
  if (!seal) return {branch.run, branch.job};
  if (std::ranges::none_of(seal->snapshot.files, [](const auto& file) { return file.is_restart || file.is_auto; }))
    throw UserError("{} in {} has sealed no restart to branch from. Name a job with SEAL.RESTARTS.", branch.job,
                    branch.run.string());
  // From the workflow, since packing drops the job's order.
  const auto files = parent->files(*job);
  const auto next = parent->lanes().next(*job).value_or(*job);
  return {.run = branch.run,
          .job = branch.job,
          .campaign_id = std::string(trim(here.read_file(ledger.layout.id()).value_or(""))),
          .digest = seal->digest,
          .work_dir = files.work_dir,
          .kept_dir = journal::Aside{files.aside_dir}.kept(parent->graph.name(next))};
}

}  // namespace stint
