#include "engine/daemon/readers.hpp"

#include <unordered_set>

namespace stint::daemon {
namespace {

// All that `follow` lets it reach from `start`, along the edges that `links` gives.
template <class Links, class Follow>
std::vector<JobId> reach(JobId start, Links links, Follow follow) {
  std::vector<JobId> found{start};
  std::unordered_set<JobId> seen;
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const auto& link : links(found[next])) {
      if (follow(found[next], link.job) && seen.insert(link.job).second) found.push_back(link.job);
    }
  }
  found.erase(found.begin());
  return found;
}

}  // namespace

std::vector<JobId> recent_ancestors(const graph::Graph& graph, JobId job) {
  const auto own = graph.place(job);
  int earlier_chunk = graph::Place::kNone;
  for (JobId earlier = job; earlier_chunk == graph::Place::kNone && earlier > graph.section_begin(own.section);) {
    const auto place = graph.place(--earlier);
    if (place.date != own.date || place.member != own.member) break;
    if (place.chunk < own.chunk) earlier_chunk = place.chunk;
  }
  return reach(
      job, [&](JobId each) { return graph.parents(each); },
      [&](JobId from, JobId to) {
        return earlier_chunk == graph::Place::kNone || from == job || graph.place(to).chunk > earlier_chunk;
      });
}

std::vector<JobId> readers_of(const Campaign& campaign, JobId source, std::optional<std::size_t> but_section) {
  const auto& graph = campaign.graph;
  const int chunk = graph.place(source).chunk;
  auto readers = reach(
      source, [&](JobId job) { return graph.children(job); },
      [&](JobId from, JobId to) {
        return graph.section_of(to) != but_section &&
               (from == source || (graph.place(from).chunk == chunk && graph.place(to).chunk == chunk));
      });
  if (const auto next = campaign.lanes().next(source)) readers.push_back(*next);
  return readers;
}

Strings names_to_await(const Campaign& campaign, const plan::State& state, JobId job,
                       const std::vector<JobId>& readers) {
  constexpr std::size_t kMostFinished = 256;
  Strings names;
  for (const JobId reader : readers) {
    if (state.is_done(reader) && campaign.site_of(reader) != campaign.site_of(job)) continue;
    // One that has finished may be run again before the purge.
    if (!state.is_done(reader) || (state.of(reader) == plan::JobState::completed && readers.size() <= kMostFinished))
      names.push_back(campaign.graph.name(reader));
  }
  return names;
}

}  // namespace stint::daemon
