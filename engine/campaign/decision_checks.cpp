#include "engine/campaign/decision_checks.hpp"

#include <map>
#include <unordered_set>

namespace stint {
namespace {

// The next job of the same section, date and member in a later chunk.
std::optional<JobId> in_next_chunk(const graph::Graph& graph, JobId job) {
  const auto own = graph.place(job);
  for (JobId later = job + 1; later < graph.section_end(own.section); ++later) {
    const auto place = graph.place(later);
    if (place.date != own.date || place.member != own.member) break;
    if (place.chunk > own.chunk) return later;
  }
  return std::nullopt;
}

void check_until(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics) {
  constexpr std::size_t kMostLookedAt = 200;
  const auto& graph = campaign.graph;
  const auto& sections = campaign.workflow.sections;
  const auto first = graph.section_begin(section);
  const JobId decider = first + static_cast<JobId>(std::max(graph.place(first).splits, 1)) - 1;
  const auto later = graph.with_descendants({decider});
  const std::unordered_set<JobId> waiting(later.begin(), later.end());
  std::vector<JobId> before{decider};
  for (std::size_t next = 0; next < before.size() && next < kMostLookedAt; ++next) {
    const JobId job = before[next];
    const auto follower = in_next_chunk(graph, job);
    // Work that only prepares a chunk may run ahead.
    const bool is_model =
        job == decider || (follower && graph.descends(*follower, job) && campaign.declares(job).restarts);
    if (follower && is_model && !waiting.contains(*follower)) {
      const auto& name = sections[graph.section_of(job)].name;
      diagnostics.error(sections[section].keys->get("UNTIL")->key_where,
                        "{} does not wait for {}, and so could run past the chunk that meets UNTIL. Add {}-1 to the "
                        "DEPENDENCIES of {}.",
                        graph.name(*follower), graph.name(decider), sections[section].name, name);
      return;
    }
    for (const auto& parent : graph.parents(job)) {
      if (graph.place(parent.job).chunk == graph.place(decider).chunk && before.size() < kMostLookedAt)
        before.push_back(parent.job);
    }
  }
}

void check_quorum(const Campaign& campaign, JobId job, workflow::Diagnostics& diagnostics) {
  const auto& graph = campaign.graph;
  std::map<std::pair<std::size_t, std::uint32_t>, std::int64_t> parents;
  for (const auto& parent : graph.parents(job)) ++parents[{graph.section_of(parent.job), parent.condition}];
  for (const auto& [key, count] : parents) {
    const auto& quorum = graph.condition({0, key.second}).quorum;
    if (quorum.of(count) <= count) continue;
    const auto& entries = campaign.workflow.sections[graph.section_of(job)].dependencies;
    diagnostics.error(
        std::ranges::find(entries, key.first, &workflow::Dependency::section)->where,
        "QUORUM is {}, but {} has only {} in {}, so it could never start. Lower it, or write a share such as 90%.",
        quorum.count, graph.name(job), count_of(count, "parent"), campaign.workflow.sections[key.first].name);
  }
}

}  // namespace

void check_decisions(const Campaign& campaign, std::size_t section, workflow::Diagnostics& diagnostics) {
  const auto& declared = campaign.declares(campaign.graph.section_begin(section));
  if (declared.until) check_until(campaign, section, diagnostics);
  if (declared.quorum) check_quorum(campaign, campaign.graph.section_end(section) - 1, diagnostics);
}

}  // namespace stint
