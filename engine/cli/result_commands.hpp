#pragma once

#include "engine/cli/batch_job.hpp"
#include "engine/cli/run_arguments.hpp"

namespace stint::cli {

// `stint verify` for a run directory.
struct CampaignAudit : SelectionArguments {
  bool is_quick = false;
  std::optional<int> sample;
  BatchJob batch;

  void add_to(Command& command);
  // Throws if an option is set that only a campaign has.
  void refuse_for_archive() const;
};
int verify_campaign(const CampaignAudit& arguments);

// files, trace and purge.
void add_result_commands(Command& stint);

}  // namespace stint::cli
