#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint::ops {

// Takes out of a workflow what a trial must not do: archive, tell people, retry, and wait for full packs.
void make_harmless(workflow::Source& source);

// The part of a campaign that a trial runs: the first chunks of one member, and what they wait for.
struct TrialPlan {
  // Throws a UserError if there is no such part, or it cannot be tried from here. An empty member means the first.
  TrialPlan(const Campaign& campaign, const std::string& member, int chunks);

  std::vector<JobId> jobs;  // Parents first.
  Strings held;             // With these held, no other job runs.
  Strings sections;
  double core_hours = 0;  // At most, for all of its runs.
};

// Each job runs twice undisturbed, and once more after its kills.
inline constexpr int kAttemptsInTrial = 3 + kKillsOfEachJob;

}  // namespace stint::ops
