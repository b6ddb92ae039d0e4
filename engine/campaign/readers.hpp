#pragma once

#include "engine/campaign/campaign.hpp"

// Which jobs may use which jobs' files, as far as the graph shows.
namespace stint {

inline bool is_same_member(const graph::Place& one, const graph::Place& other) {
  return one.date == other.date && one.member == other.member;
}
// Also if one of them is shared by the other's member.
bool share_member(const graph::Place& one, const graph::Place& other);

enum class Edges {
  plain,
  after_end  // Also those that a failure meets, such as SIM?.
};
// Whether such edges lead from one of the two to the other, however far apart they are.
bool are_in_order(const graph::Graph& graph, JobId one, JobId other, Edges edges);

// Its ancestors since its section's last job in the member. One without a chunk, such as INI, is the first job's.
std::vector<JobId> recent_ancestors(const graph::Graph& graph, JobId job);

// Which of a parent's sealed files must be intact before the job starts. It has no name.
journal::Guard guard_of(const Campaign& campaign, JobId job, JobId parent);
// The jobs whose sealed files it may consume, in no order. An archiver also takes the restarts that its own chunk has
// outdated.
std::vector<JobId> makers_of(const Campaign& campaign, JobId job);

// Its children, its descendants in the same chunk, and the next job of its lane. No path leads through `but_section`.
std::vector<JobId> near_readers_of(const Campaign& campaign, JobId source, std::optional<std::size_t> but_section = {});
// Those, their children in other sections, and the descendants that gather several chunks, such as a member's mean.
std::vector<JobId> readers_of(const Campaign& campaign, JobId source, std::size_t but_section);

// The readers whose seals the job's runner must see before it deletes a file.
Strings names_to_await(const Campaign& campaign, const plan::State& state, JobId job,
                       const std::vector<JobId>& readers);

}  // namespace stint
