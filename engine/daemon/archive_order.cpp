#include "engine/daemon/archive_order.hpp"

#include <ranges>
#include <unordered_set>

namespace stint::daemon {
namespace {

using graph::Place;

constexpr std::size_t kMostUnfinished = 256;

bool declares_files(const Campaign& campaign, JobId job) {
  return campaign.declares(job).restarts || campaign.declares(job).outputs;
}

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

// Those of its date and member, and those that all members share.
std::vector<JobId> jobs_of_member(const graph::Graph& graph, const Place& own) {
  std::vector<JobId> jobs;
  for (std::size_t section = 0; section < graph.workflow().sections.size(); ++section) {
    const auto key_of = [&](const Place& place, const Place& other) {
      return std::pair(other.date == Place::kNone ? Place::kNone : place.date,
                       other.member == Place::kNone ? Place::kNone : place.member);
    };
    const auto is_before = [&](JobId job) {
      const auto place = graph.place(job);
      return key_of(place, own) < key_of(own, place);
    };
    const auto is_not_after = [&](JobId job) {
      const auto place = graph.place(job);
      return key_of(place, own) <= key_of(own, place);
    };
    const auto ids = std::views::iota(graph.section_begin(section), graph.section_end(section));
    const auto first = std::ranges::partition_point(ids, is_before);
    jobs.insert(jobs.end(), first, std::ranges::partition_point(ids, is_not_after));
  }
  return jobs;
}

// The job whose seal makes this one's restarts old: the next in its lane, or the first chunk after an initial state.
std::optional<JobId> successor_of(const Campaign& campaign, JobId job) {
  const auto& graph = campaign.graph;
  if (campaign.lanes().next(job) || graph.place(job).chunk != Place::kNone) return campaign.lanes().next(job);
  for (const auto& child : graph.children(job)) {
    if (campaign.declares(child.job).restarts && graph.place(child.job).chunk != Place::kNone) return child.job;
  }
  return std::nullopt;
}

Strings unfinished_readers(const Campaign& campaign, const plan::State& state, JobId source,
                           std::size_t archiving_section) {
  const auto& graph = campaign.graph;
  const int chunk = graph.place(source).chunk;
  auto readers = reach(
      source, [&](JobId job) { return graph.children(job); },
      [&](JobId from, JobId to) {
        return graph.section_of(to) != archiving_section &&
               (from == source || (graph.place(from).chunk == chunk && graph.place(to).chunk == chunk));
      });
  if (const auto next = campaign.lanes().next(source)) readers.push_back(*next);
  Strings names;
  for (const JobId reader : readers) {
    if (!state.is_done(reader)) names.push_back(graph.name(reader));
  }
  return names;
}

void add_unfinished(const Campaign& campaign, const plan::State& state, JobId job, const std::vector<JobId>& of_member,
                    records::ArchiveOrder& order) {
  const auto& graph = campaign.graph;
  // What waits for a whole member's archive cannot expect its files. A later chunk can.
  auto later = graph.place(job).chunk == Place::kNone ? graph.with_descendants({job}) : std::vector{job};
  std::ranges::sort(later);
  for (const JobId other : of_member) {
    const bool is_earlier_archive = other < job && graph.section_of(other) == graph.section_of(job);
    if (state.is_done(other) || is_earlier_archive || std::ranges::binary_search(later, other)) continue;
    order.has_more_unfinished = order.unfinished.size() == kMostUnfinished;
    if (order.has_more_unfinished) return;
    order.unfinished.push_back(graph.name(other));
  }
}

}  // namespace

std::vector<JobId> archived_jobs(const Campaign& campaign, JobId job, const workflow::Archive& archive) {
  const auto& graph = campaign.graph;
  const auto own = graph.place(job);
  int archived_chunk = Place::kNone;
  for (JobId earlier = job; archived_chunk == Place::kNone && earlier > graph.section_begin(own.section);) {
    const auto place = graph.place(--earlier);
    if (place.date != own.date || place.member != own.member) break;
    if (place.chunk < own.chunk) archived_chunk = place.chunk;
  }
  // An ancestor without a chunk, such as INI, is the first archive job's to take.
  auto jobs = reach(
      job, [&](JobId each) { return graph.parents(each); },
      [&](JobId from, JobId to) {
        return archived_chunk == Place::kNone || from == job || graph.place(to).chunk > archived_chunk;
      });
  std::erase_if(jobs, [&](JobId each) {
    return archive.sealed.empty() ? !declares_files(campaign, each)
                                  : std::ranges::count(archive.sealed, graph.section_of(each)) == 0;
  });
  std::ranges::sort(jobs, {}, [&](JobId each) { return std::pair(graph.depth(each), each); });
  return jobs;
}

records::ArchiveOrder make_archive_order(const Campaign& campaign, const plan::State& state, JobId job,
                                         const workflow::Archive& archive) {
  const auto& graph = campaign.graph;
  const auto own = graph.place(job);
  records::ArchiveOrder order{.from = archive.from,
                              .to = archive.to,
                              .purge = archive.purge,
                              .bandwidth = archive.bandwidth,
                              .exclude = archive.exclude,
                              .streams = archive.streams,
                              .bundle_bytes = archive.bundle_bytes,
                              .ssh_config = archive.ssh_config,
                              .mounted = archive.mounted,
                              .only_sealed = !archive.sealed.empty(),
                              .purges_newest_restarts = archive.purges_restarts,
                              .group = campaign.workflow.job_name({own.section, own.date, own.member})};
  auto sources = archived_jobs(campaign, job, archive);
  if (order.purge && !order.only_sealed) {
    const auto of_member = jobs_of_member(graph, own);
    add_unfinished(campaign, state, job, of_member, order);
    // The newest restarts may be of jobs that this one does not wait for.
    const std::set<JobId> known(sources.begin(), sources.end());
    std::ranges::copy_if(of_member, std::back_inserter(sources), [&](JobId other) {
      return campaign.declares(other).restarts && !known.contains(other) && !successor_of(campaign, other);
    });
  }
  for (const JobId source : sources) {
    const auto successor = successor_of(campaign, source);
    const bool is_guarded =
        graph.place(source).chunk == own.chunk && std::ranges::count(graph.parents(job), source, &graph::Link::job) > 0;
    order.sources.push_back({graph.name(source), successor ? graph.name(*successor) : "",
                             order.purge ? unfinished_readers(campaign, state, source, own.section) : Strings{},
                             order.only_sealed || is_guarded});
  }
  return order;
}

}  // namespace stint::daemon
