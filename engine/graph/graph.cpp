#include "engine/graph/graph.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "engine/graph/linker.hpp"

namespace stint::graph {

Graph::Graph(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics)
    : workflow_(&workflow), section_start_{0} {
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    section_start_.push_back(layouts_.emplace_back(workflow, section, section_start_.back(), diagnostics).end());
  }
  parents_ = link_parents(workflow, layouts_, conditions_, diagnostics);
  remove_edgeless();
  remove_left_out_members(diagnostics);
  link_children();
  measure_depths(diagnostics);
  check_names(diagnostics);
}

void Graph::remove_edgeless() {
  if (parents_.links.empty()) return;
  const auto count = static_cast<JobId>(parents_.start.size() - 1);
  const auto may_go = [&](std::size_t section, JobId job) {
    return workflow_->sections[section].delete_when_edgeless && parents_.of(job).empty();
  };
  std::vector<bool> goes(count);
  for (std::size_t s = 0; s < layouts_.size(); ++s) {
    for (JobId job = section_begin(s); job < section_end(s); ++job) {
      if (may_go(s, job)) goes[job] = true;
    }
  }
  const auto none_goes = [&] { return std::find(goes.begin(), goes.end(), true) == goes.end(); };
  if (none_goes()) return;
  for (const auto link : parents_.links) goes[link.job] = false;
  if (!none_goes()) remove(goes);
}

void Graph::remove_left_out_members(workflow::Diagnostics& diagnostics) {
  const auto& is_left_out = workflow_->experiment.is_left_out;
  if (is_left_out.empty()) return;
  std::vector<bool> goes(parents_.start.size() - 1);
  for (JobId job = 0; job < size(); ++job) {
    const int member = place(job).member;
    goes[job] = member != Place::kNone && is_left_out[static_cast<std::size_t>(member)];
  }
  const auto is_gone = [&](Link link) { return goes[link.job]; };
  for (JobId barrier = size(); barrier < goes.size(); ++barrier)
    goes[barrier] = std::ranges::all_of(parents_.of(barrier), is_gone);
  for (JobId job = 0; job < size(); ++job) {
    if (goes[job] || place(job).member == Place::kNone) continue;
    const auto all = parents(job);
    const auto lost = std::ranges::find_if(all, is_gone);
    if (lost == all.end()) continue;
    diagnostics.add(workflow::Severity::doubtful, workflow_->source.tree.get("EXPERIMENT.RUN_ONLY_MEMBERS")->where,
                    "{} would run without its parent {}. Add that member to RUN_ONLY_MEMBERS.", name(job),
                    name(lost->job));
    break;
  }
  remove(goes);
}

void Graph::remove(const std::vector<bool>& goes) {
  const auto count = static_cast<JobId>(goes.size());
  std::vector<JobId> new_id(count + 1);
  for (JobId node = 0; node < count; ++node) new_id[node + 1] = new_id[node] + (goes[node] ? 0 : 1);
  std::vector<JobId> laid_out_as;
  auto& [start, links] = parents_;
  std::uint32_t kept = 0;
  for (JobId node = 0, first = 0; node < count; ++node) {
    const auto end = start[node + 1];
    for (auto at = std::exchange(first, end); at < end && !goes[node]; ++at) {
      if (!goes[links[at].job]) links[kept++] = {new_id[links[at].job], links[at].condition};
    }
    if (goes[node]) continue;
    if (node < size()) laid_out_as.push_back(laid_out_as_.empty() ? node : laid_out_as_[node]);
    start[new_id[node] + 1] = kept;
  }
  links.resize(kept);
  start.resize(new_id[count] + 1);
  laid_out_as_ = std::move(laid_out_as);
  for (auto& first : section_start_) first = new_id[first];
}

void Graph::link_children() {
  const auto count = static_cast<JobId>(parents_.start.size() - 1);
  auto& [start, links] = children_;
  start.assign(count + 2, 0);
  for (const auto link : parents_.links) ++start[link.job + 2];
  std::partial_sum(start.begin(), start.end(), start.begin());
  links.resize(parents_.links.size());
  for (JobId node = 0; node < count; ++node) {
    for (const auto link : parents_.of(node)) links[start[link.job + 1]++] = {node, link.condition};
  }
}

void Graph::measure_depths(workflow::Diagnostics& diagnostics) {
  const auto count = static_cast<JobId>(parents_.start.size() - 1);
  depth_.assign(count, 0);
  std::vector<std::uint32_t> unmet(count);
  std::vector<JobId> free;
  for (JobId node = 0; node < count; ++node) {
    unmet[node] = static_cast<std::uint32_t>(parents_.of(node).size());
    if (unmet[node] == 0) free.push_back(node);
  }
  JobId reached = 0;
  for (; !free.empty(); ++reached) {
    const JobId node = free.back();
    free.pop_back();
    for (const auto child : children_.of(node)) {
      depth_[child.job] = std::max(depth_[child.job], depth_[node] + (node < size() ? 1 : 0));
      if (--unmet[child.job] == 0) free.push_back(child.job);
    }
  }
  if (reached != count) report_cycle(unmet, diagnostics);
}

void Graph::report_cycle(const std::vector<std::uint32_t>& unmet, workflow::Diagnostics& diagnostics) const {
  constexpr std::size_t kMostShown = 12;
  // Each job that the sort never reached has a parent that it never reached, so following those leads into a cycle.
  const auto stuck_parent = [&](JobId job) {
    return std::ranges::find_if(parents(job), [&](Link link) { return unmet[link.job] > 0; })->job;
  };
  std::vector<bool> seen(size());
  auto start =
      static_cast<JobId>(std::ranges::find_if(unmet, [](std::uint32_t count) { return count > 0; }) - unmet.begin());
  for (; !seen[start]; start = stuck_parent(start)) seen[start] = true;
  Strings path{name(start)};
  for (JobId job = stuck_parent(start); job != start; job = stuck_parent(job)) {
    if (path.size() <= kMostShown) path.push_back(path.size() < kMostShown ? name(job) : "...");
  }
  const auto& entries = workflow_->sections[section_of(start)].dependencies;
  const auto entry = std::ranges::find(entries, section_of(stuck_parent(start)), &workflow::Dependency::section);
  diagnostics.error(entry->where,
                    "these jobs wait for each other in a cycle: {} -> {}. Remove one of the dependencies, or give "
                    "it an offset such as {}-1.",
                    join(path, " -> "), path[0], workflow_->sections[entry->section].name);
}

std::size_t Graph::section_of(JobId job) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(section_start_, job) - section_start_.begin()) - 1;
}

Place Graph::place(JobId job) const {
  return layouts_[section_of(job)].place(laid_out_as_.empty() ? job : laid_out_as_[job]);
}

std::vector<JobId> Graph::with_descendants(const std::vector<JobId>& jobs) const {
  std::set<std::pair<std::uint32_t, JobId>> next;
  for (const JobId job : jobs) next.emplace(depth(job), job);
  std::set<JobId> passed_barriers;
  std::vector<JobId> found;
  const auto add_children = [&](JobId node) {
    for (const auto& child : direct_children(node)) next.emplace(depth(child.job), child.job);
  };
  while (!next.empty()) {
    found.push_back(next.extract(next.begin()).value().second);
    add_children(found.back());
    for (const auto& barrier : barriers_after(found.back())) {
      if (passed_barriers.insert(barrier.job).second) add_children(barrier.job);
    }
  }
  return found;
}

bool Graph::descends(JobId job, JobId ancestor) const {
  constexpr std::size_t kMostVisited = 256;
  if (depth(job) <= depth(ancestor)) return false;
  const auto is_parent_of = [&](JobId node) {
    const auto links = parents_.of(node);
    const auto direct = std::ranges::lower_bound(links, ancestor, {}, &Link::job);
    return direct != links.end() && direct->job == ancestor && direct->condition == 0;
  };
  if (is_parent_of(job)) return true;
  thread_local std::vector<JobId> visited;
  visited.assign(1, job);
  for (std::size_t next = 0; next < visited.size(); ++next) {
    if (is_parent_of(visited[next])) return true;
    const auto links = parents_.of(visited[next]);
    for (const auto link : links.first(std::min(links.size(), kMostVisited))) {
      if (link.condition != 0 || depth(link.job) <= depth(ancestor) || visited.size() == kMostVisited) continue;
      if (is_parent_of(link.job)) return true;
      if (std::ranges::find(visited, link.job) == visited.end()) visited.push_back(link.job);
    }
  }
  return false;
}

}  // namespace stint::graph
