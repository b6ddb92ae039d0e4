#pragma once

#include "engine/campaign/campaign.hpp"

namespace stint::daemon {

// The jobs that will not run: those past a met UNTIL, and those of a failed member that a QUORUM goes on without. It is
// derived from other jobs' records, so a cut disappears with its cause.
struct Cuts {
  enum class Kind : std::uint8_t { none, not_needed, left_out };

  // `met` are the jobs whose UNTIL has been met. `failed` matter only where a QUORUM can do without them.
  Cuts(const Campaign& campaign, const std::set<JobId>& met, const std::set<JobId>& failed);
  Cuts() = default;

  [[nodiscard]] Kind of(JobId job) const { return kinds.empty() ? Kind::none : kinds[job]; }
  [[nodiscard]] std::string note_for(const graph::Graph& graph, JobId job) const;

  std::vector<Kind> kinds;  // Empty if there are none.
  plan::ChainEnds ends;
  std::map<JobId, JobId> left_out;  // Each with the failed job that causes it.
  std::set<JobId> borne;            // The failed jobs that the campaign goes on without.
};

}  // namespace stint::daemon
