#include "engine/ops/certify/trial_plan.hpp"

#include <ranges>

namespace stint::ops {
namespace {

using graph::Place;
using workflow::Node;

void remove_key(Node& mapping, std::string_view key) {
  std::erase_if(mapping.children, [&](const Node& entry) { return entry.key == key; });
}

int member_named(const Campaign& campaign, const std::string& name) {
  const auto& members = campaign.workflow.experiment.members;
  const auto found = std::ranges::find(members, name);
  if (name.empty() || found != members.end()) return name.empty() ? 0 : static_cast<int>(found - members.begin());
  throw UserError("the workflow has no member {}. Leave --member out to try the first.", name);
}

// Those that need no other member or date, and no later chunk.
std::vector<JobId> jobs_within_reach(const Campaign& campaign, int member, int chunks) {
  const auto& graph = campaign.graph;
  std::vector<JobId> near;
  graph.for_each_place([&](JobId job, const Place& place) {
    if (place.date <= 0 && (place.member == Place::kNone || place.member == member) &&
        place.chunk < campaign.workflow.experiment.first_chunk + chunks)
      near.push_back(job);
  });
  std::ranges::stable_sort(near, {}, [&](JobId job) { return graph.depth(job); });
  std::set<JobId> reached;
  std::erase_if(near, [&](JobId job) {
    const auto can_be_met = [&](const graph::Link& parent) {
      return reached.contains(parent.job) && graph.condition(parent).status != workflow::Status::failed;
    };
    return !(std::ranges::all_of(graph.parents(job), can_be_met) && reached.insert(job).second);
  });
  return near;
}

}  // namespace

void make_harmless(workflow::Source& source) {
  for (const auto* key : {"MAIL", "NOTIFY", "WRAPPERS", "RERUN"}) remove_key(source.tree, key);
  auto* jobs = source.tree.find("JOBS");
  for (auto& section : jobs != nullptr ? std::span(jobs->children) : std::span<Node>()) {
    if (!section.is_mapping()) continue;
    section.put("RETRIALS", Node::scalar("0", section.where));
    remove_key(section, "NOTIFY_ON");
    if (section.get("ARCHIVE") == nullptr) continue;
    // It stays as a job that does nothing, since others may wait for it.
    for (const auto* key : {"ARCHIVE", "FILE", "SEAL", "RECOVERY"}) remove_key(section, key);
    section.put("SCRIPT", Node::scalar("true", section.where));
    section.put("SEAL.AUTO", Node::scalar("false", section.where));
  }
}

TrialPlan::TrialPlan(const Campaign& campaign, const std::string& member, int chunks) {
  const auto& graph = campaign.graph;
  jobs = jobs_within_reach(campaign, member_named(campaign, member), chunks);
  // Run only the jobs that seal files or are in a lane with others, and their ancestors. The rest may publish results.
  std::set<JobId> wanted;
  for (const JobId job : std::views::reverse(jobs)) {
    const bool is_in_chain = campaign.lanes().next(job) || campaign.lanes().previous(job);
    if (campaign.declares(job).files() || is_in_chain) wanted.insert(job);
    if (!wanted.contains(job)) continue;
    for (const auto& parent : graph.parents(job)) wanted.insert(parent.job);
  }
  if (wanted.empty()) wanted.insert(jobs.begin(), jobs.end());
  std::erase_if(jobs, [&](JobId job) { return !wanted.contains(job); });
  if (jobs.empty()) throw UserError("no job of the workflow can run for one member alone, so there is nothing to try.");
  for (const JobId job : jobs) {
    const auto& section = campaign.workflow.sections[graph.section_of(job)].name;
    if (campaign.site_of(job) != kHere)
      throw UserError(
          "{} runs on another machine, whose files a trial cannot put back. Certify it on that machine's "
          "login node, without the platform's HOST.",
          section);
    if (std::ranges::count(sections, section) == 0) sections.push_back(section);
    core_hours += static_cast<double>(kAttemptsInTrial * campaign.cores(job) * campaign.budget(job).seconds) / 3600;
  }
  for (JobId job = 0; job < graph.size(); ++job) {
    const auto is_wanted = [&](const graph::Link& parent) { return wanted.contains(parent.job); };
    if (!wanted.contains(job) && std::ranges::all_of(graph.parents(job), is_wanted)) held.push_back(graph.name(job));
  }
}

}  // namespace stint::ops
