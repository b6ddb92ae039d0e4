#include "engine/campaign/readers.hpp"

#include <unordered_set>

namespace stint {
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

bool share_member(const graph::Place& one, const graph::Place& other) {
  const auto fit = [](int a, int b) { return a == b || a == graph::Place::kNone || b == graph::Place::kNone; };
  return fit(one.date, other.date) && fit(one.member, other.member);
}

bool are_in_order(const graph::Graph& graph, JobId one, JobId other, Edges edges) {
  if (graph.depth(one) > graph.depth(other)) std::swap(one, other);
  if (graph.descends(other, one)) return true;
  std::vector<JobId> open{one};
  std::unordered_set<JobId> seen;
  while (!open.empty()) {
    const JobId node = open.back();
    open.pop_back();
    for (const auto& link : graph.links_after(node)) {
      const auto& condition = graph.condition(link);
      const bool waits_for_end = condition.status <= workflow::Status::failed && condition.from_step == 0;
      if (link.condition != 0 && !(edges == Edges::after_end && waits_for_end)) continue;
      if (link.job == other) return true;
      if (graph.depth(link.job) <= graph.depth(other) && seen.insert(link.job).second) open.push_back(link.job);
    }
  }
  return false;
}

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

journal::Guard guard_of(const Campaign& campaign, JobId job, JobId parent) {
  const auto& graph = campaign.graph;
  const auto& own = campaign.declares(job);
  const auto& declared = campaign.declares(parent);
  const auto previous = campaign.lanes().previous(job);
  const bool is_same_chunk = graph.place(parent).chunk == graph.place(job).chunk;
  // A model does not read its own earlier output. Files of other chunks are checked by size and mtime alone, since one
  // job may gather thousands of chunks.
  return {
      .outputs = own.reads && declared.outputs && (is_same_chunk || graph.section_of(parent) != graph.section_of(job)),
      .restarts = own.restarts && declared.restarts && !(previous && graph.descends(*previous, parent)),
      .by_stamp = !is_same_chunk};
}

std::vector<JobId> makers_of(const Campaign& campaign, JobId job) {
  std::set<JobId> makers;
  for (const JobId ancestor : recent_ancestors(campaign.graph, job)) {
    if (!campaign.declares(ancestor).files()) continue;
    makers.insert(ancestor);
    if (const auto previous = campaign.lanes().previous(ancestor)) makers.insert(*previous);
  }
  return {makers.begin(), makers.end()};
}

std::vector<JobId> near_readers_of(const Campaign& campaign, JobId source, std::optional<std::size_t> but_section) {
  const auto& graph = campaign.graph;
  const int chunk = graph.place(source).chunk;
  auto readers = reach(
      source, [&](JobId job) { return graph.children(job); },
      [&](JobId from, JobId to) {
        return graph.section_of(to) != but_section &&
               (from == source || (graph.place(from).chunk == chunk && graph.place(to).chunk == chunk));
      });
  std::erase_if(readers, [&](JobId reader) { return !campaign.declares(reader).reads; });
  if (const auto next = campaign.lanes().next(source)) readers.push_back(*next);
  return readers;
}

std::vector<JobId> readers_of(const Campaign& campaign, JobId source, std::size_t but_section) {
  const auto& graph = campaign.graph;
  const auto gathers = [&](JobId job) {
    return graph.place(job).chunk == graph::Place::kNone ||
           campaign.workflow.sections[graph.section_of(job)].frequency > 1;
  };
  auto readers = near_readers_of(campaign, source, but_section);
  // A near reader's child may read the files too, as one that takes the difference of two chunks does.
  for (const JobId near : std::vector(readers)) {
    for (const auto& child : graph.children(near)) {
      const auto section = graph.section_of(child.job);
      if (graph.place(near).chunk == graph.place(source).chunk && section != graph.section_of(near) &&
          section != but_section && campaign.declares(child.job).reads)
        readers.push_back(child.job);
    }
  }
  // A job that waits only for the last chunk waits for all of them.
  for (const JobId start : {source, campaign.lanes().last_of(source)}) {
    const auto follows = [&](JobId from, JobId to) {
      const int chunk = graph.place(to).chunk;
      return graph.section_of(to) != but_section && (chunk == graph::Place::kNone || chunk == graph.place(from).chunk ||
                                                     (gathers(to) && graph.section_of(to) != graph.section_of(from)));
    };
    for (const JobId job : reach(
             start, [&](JobId each) { return graph.children(each); }, follows)) {
      if (campaign.declares(job).reads &&
          (start == source ? gathers(job) : graph.place(job).chunk == graph::Place::kNone))
        readers.push_back(job);
    }
  }
  std::ranges::sort(readers);
  readers.erase(std::ranges::unique(readers).begin(), readers.end());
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

}  // namespace stint
