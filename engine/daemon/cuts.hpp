#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint::daemon {

// The jobs that will not run, as follows from what others have decided or suffered. No record of their own says so, and
// so it is undone as soon as its cause is.
struct Cuts {
  enum class Kind : std::uint8_t { none, not_needed, left_out };

  // `met` are the jobs whose UNTIL has been met. `failed` matter only where a QUORUM can do without them.
  Cuts(const Campaign& campaign, const std::set<JobId>& met, const std::set<JobId>& failed);
  Cuts() = default;

  [[nodiscard]] Kind of(JobId job) const { return kinds.empty() ? Kind::none : kinds[job]; }
  [[nodiscard]] std::string note_for(const graph::Graph& graph, JobId job) const;

  std::vector<Kind> kinds;  // Empty if there are none.
  plan::ChainEnds ends;
  std::map<JobId, JobId> left_out;  // With the job that has failed.
  std::set<JobId> borne;            // The failed jobs that the campaign goes on without.
};

}  // namespace stint::daemon
