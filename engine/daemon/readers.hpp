#pragma once

#include "engine/daemon/campaign.hpp"

// Which jobs may use which jobs' files, as far as the graph shows.
namespace stint::daemon {

// Its ancestors since its section's last job in the member. One without a chunk, such as INI, is the first job's.
std::vector<JobId> recent_ancestors(const graph::Graph& graph, JobId job);

// Its children, its descendants in the same chunk, and the next job of its lane.
std::vector<JobId> readers_of(const Campaign& campaign, JobId source, std::optional<std::size_t> but_section = {});

// The readers whose seals the job's runner must see before it deletes a file.
Strings names_to_await(const Campaign& campaign, const plan::State& state, JobId job,
                       const std::vector<JobId>& readers);

}  // namespace stint::daemon
