#include "engine/campaign/branches.hpp"

#include "engine/campaign/run_directory.hpp"
#include "engine/journal/ledger.hpp"

namespace stint {

std::optional<journal::Branch> sealed_branch(const workflow::Branch& branch) {
  host::LocalHost here;
  journal::Ledger ledger(here, {branch.run});
  const auto seal = ledger.seal(branch.job);
  if (!seal) return std::nullopt;
  if (std::ranges::none_of(seal->snapshot.files, [](const auto& file) { return file.is_restart || file.is_auto; }))
    throw UserError("{} in {} has sealed no restart to branch from. Name a job with SEAL.RESTARTS.", branch.job,
                    branch.run.string());
  return journal::Branch{branch.run, branch.job, std::string(trim(here.read_file(ledger.layout.id()).value_or(""))),
                         seal->digest};
}

journal::Branch Branches::look_up(const workflow::Branch& branch) {
  if (!is_run_directory(branch.run))
    throw UserError(
        "its BRANCH.RUN is {}, which holds no campaign. Correct it and `stint reload`, or start that campaign. Then "
        "`stint retry` the job.",
        branch.run.string());
  if (auto sealed = sealed_branch(branch)) return *sealed;
  auto& parent = parents_[branch.run];
  // A reload may have added the job.
  if (!parent || !parent->graph.find(branch.job)) parent = frozen_campaign({branch.run});
  if (!parent->graph.find(branch.job))
    throw UserError("its BRANCH.JOB is {}, and {} has no such job. This lists them: stint jobs {}", branch.job,
                    branch.run.string(), shell_quote(branch.run.string()));
  return {branch.run, branch.job};
}

}  // namespace stint
