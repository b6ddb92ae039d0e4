#include "engine/report/sections.hpp"

#include <algorithm>
#include <map>

namespace stint::report {
namespace {

using graph::Place;

// Sections that lack an axis of the others, as an ensemble's analysis does, simulate no years of their own.
std::vector<bool> finest_chunked(const workflow::Workflow& workflow) {
  const auto axes = [](const workflow::Section& section) {
    return section.has_axis[workflow::kChunk] ? std::ranges::count(section.has_axis, true) : 0;
  };
  std::ptrdiff_t most = 1;
  for (const auto& section : workflow.sections) most = std::max(most, axes(section));
  std::vector<bool> chosen;
  for (const auto& section : workflow.sections) chosen.push_back(axes(section) == most);
  return chosen;
}

std::vector<bool> reached_from(std::size_t start, const std::vector<std::vector<std::size_t>>& children) {
  std::vector<bool> reached(children.size());
  for (auto next = children[start]; !next.empty();) {
    const auto section = next.back();
    next.pop_back();
    if (!reached[section]) next.insert(next.end(), children[section].begin(), children[section].end());
    reached[section] = true;
  }
  return reached;
}

}  // namespace

std::vector<SectionEdge> section_edges(const graph::Graph& graph) {
  std::vector<std::pair<std::size_t, int>> places;
  for (graph::JobId job = 0; job < graph.size(); ++job) {
    const auto place = graph.place(job);
    places.emplace_back(place.section, place.chunk);
  }
  std::map<std::pair<std::size_t, std::size_t>, int> least;
  std::map<graph::JobId, graph::Link> latest_behind;
  for (graph::JobId job = 0; job < graph.size(); ++job) {
    const auto [child, chunk] = places[job];
    std::vector<graph::Link> parents(graph.direct_parents(job).begin(), graph.direct_parents(job).end());
    for (const auto& barrier : graph.barriers_before(job)) {
      // A barrier's latest parent stands for all of them.
      const auto [latest, is_new] = latest_behind.try_emplace(barrier.job);
      if (is_new)
        latest->second =
            std::ranges::max(graph.links_before(barrier.job), {}, [&](graph::Link link) { return places[link.job]; });
      parents.push_back(latest->second);
    }
    for (const auto& link : parents) {
      const auto [parent, earlier] = places[link.job];
      const int back = chunk == Place::kNone || earlier == Place::kNone ? 0 : std::max(chunk - earlier, 0);
      if (parent == child && back == 0) continue;
      auto& known = least.try_emplace({parent, child}, back).first->second;
      known = std::min(known, back);
    }
  }
  std::vector<SectionEdge> edges;
  for (const auto& [ends, back] : least) edges.push_back({ends.first, ends.second, back});
  return edges;
}

std::vector<std::vector<std::size_t>> chunk_loops(const workflow::Workflow& workflow,
                                                  const std::vector<SectionEdge>& edges) {
  const auto count = workflow.sections.size();
  std::vector<std::vector<std::size_t>> children(count);
  std::vector<std::vector<std::size_t>> parents(count);
  for (const auto& edge : edges) {
    if (edge.chunks_back > 1) continue;  // An edge such as CLEAN-3 only throttles SIM, and hands over no state.
    children[edge.parent].push_back(edge.child);
    parents[edge.child].push_back(edge.parent);
  }
  std::vector<std::vector<std::size_t>> loops;
  std::vector<std::vector<std::size_t>> singles;
  auto is_left = finest_chunked(workflow);
  for (std::size_t section = 0; section < count; ++section) {
    if (!is_left[section]) continue;
    const auto below = reached_from(section, children);
    if (!below[section]) {
      singles.push_back({section});
      continue;
    }
    const auto above = reached_from(section, parents);
    auto& loop = loops.emplace_back();
    for (std::size_t other = section; other < count; ++other) {
      if (!is_left[other] || !below[other] || !above[other]) continue;
      loop.push_back(other);
      is_left[other] = false;
    }
  }
  return loops.empty() ? singles : loops;
}

double years_until(const workflow::Experiment& experiment, int date, int chunk) {
  if (!experiment.chunk_unit) return 0;
  const auto calendar = experiment.calendar;
  const auto start = date == Place::kNone ? workflow::Date{} : experiment.dates[static_cast<std::size_t>(date)];
  const auto end = add(calendar, start, std::int64_t{chunk} * experiment.chunk_size, *experiment.chunk_unit);
  const auto anniversary = [&](int years) {
    return to_minutes(calendar, add(calendar, start, years, workflow::Unit::year));
  };
  const auto minutes = to_minutes(calendar, end);
  const int whole = end.year - start.year - (anniversary(end.year - start.year) > minutes ? 1 : 0);
  const auto last = anniversary(whole);
  return whole + static_cast<double>(minutes - last) / static_cast<double>(anniversary(whole + 1) - last);
}

}  // namespace stint::report
