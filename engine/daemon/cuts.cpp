#include "engine/daemon/cuts.hpp"

#include <unordered_set>

namespace stint::daemon {
namespace {

struct Loss {
  std::vector<JobId> jobs;
  bool is_borne = false;  // No job of other members needs any of them.
};

// The jobs that cannot run because `failed` has failed. Empty unless one of them, or `failed`, feeds a QUORUM.
Loss loss_with(const Campaign& campaign, JobId failed) {
  const auto& graph = campaign.graph;
  const auto own = graph.place(failed);
  const auto is_own = [&](JobId job) {
    return graph.place(job).date == own.date && graph.place(job).member == own.member;
  };
  const auto descendants = graph.with_descendants({failed});
  std::unordered_set<JobId> dead{failed};
  // The member's jobs that follow a job which all members share. That job still runs, but these are left out.
  std::unordered_set<JobId> behind_shared;
  std::vector<JobId> jobs;
  bool meets_quorum = false;
  bool holds_others_up = false;
  for (const JobId job : descendants) {
    const bool is_dead = dead.contains(job) || (is_own(job) && behind_shared.contains(job));
    if (is_dead && job != failed) jobs.push_back(job);
    if (!is_dead && is_own(job)) continue;
    for (const auto& child : graph.children(job)) {
      meets_quorum = meets_quorum || (is_dead && graph.condition(child).quorum.is_set());
      if (child.condition != 0) continue;
      holds_others_up = holds_others_up || (is_dead && !is_own(child.job));
      if (is_own(child.job)) (is_dead ? dead : behind_shared).insert(child.job);
    }
  }
  return meets_quorum && !campaign.declares(failed).quorum ? Loss{std::move(jobs), !holds_others_up} : Loss{};
}

}  // namespace

Cuts::Cuts(const Campaign& campaign, const std::set<JobId>& met, const std::set<JobId>& failed) {
  const auto& graph = campaign.graph;
  for (const JobId job : met) ends.add(graph.place(job));
  for (const JobId job : failed) {
    const auto loss = loss_with(campaign, job);
    if (loss.is_borne) borne.insert(job);
    for (const JobId each : loss.jobs) left_out.emplace(each, job);
  }
  if (ends.empty() && left_out.empty()) return;
  kinds.resize(graph.size());
  for (const auto& [job, cause] : left_out) kinds[job] = Kind::left_out;
  graph.for_each_place([&](JobId job, const graph::Place& place) {
    if (!ends.is_past_end(campaign.workflow.experiment, place)) return;
    kinds[job] = Kind::not_needed;
    left_out.erase(job);
  });
}

std::string Cuts::note_for(const graph::Graph& graph, JobId job) const {
  if (of(job) == Kind::left_out)
    return fmt::format("it is left out, since {} has failed", graph.name(left_out.at(job)));
  return fmt::format("it is not needed, since chunk {} has met UNTIL",
                     ends.last_chunk(graph.workflow().experiment, graph.place(job)));
}

}  // namespace stint::daemon
