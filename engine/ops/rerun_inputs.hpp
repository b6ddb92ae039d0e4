#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/ops/open_run.hpp"

namespace stint::ops {

// The files that jobs will start from when they run again. The records tell what they met the first time.
class RerunInputs {
 public:
  RerunInputs(OpenRun& run, const Campaign& campaign, std::vector<graph::JobId> jobs)
      : run_(run), campaign_(campaign), jobs_(std::move(jobs)) {}

  // Throws, with the remedy, unless each is in place or can be brought back. It changes nothing.
  void check();
  // Brings back those that were archived, purged or moved.
  void bring();

  bool restores_unsealed = true;  // Also the files without a seal that the jobs' members have purged.

 private:
  OpenRun& run_;
  const Campaign& campaign_;
  std::vector<graph::JobId> jobs_;
  bool has_any_to_bring_ = false;
};

}  // namespace stint::ops
