#include "engine/graph/graph.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "engine/graph/selector.hpp"
#include "engine/workflow/limits.hpp"

namespace stint::graph {
namespace {

// Of several edges from one parent, a condition beats none, and the later beats the earlier.
void keep_one_per_parent(std::vector<Link>& links, std::size_t first) {
  const auto begin = links.begin() + static_cast<std::ptrdiff_t>(first);
  if (std::adjacent_find(begin, links.end(), [](Link a, Link b) { return a.job >= b.job; }) == links.end()) return;
  std::stable_sort(begin, links.end(), [](Link a, Link b) { return a.job < b.job; });
  auto last = begin;
  for (auto link = begin + 1; link != links.end(); ++link) {
    if (link->job != last->job) *++last = *link;
    if (link->condition != 0) last->condition = link->condition;
  }
  links.erase(last + 1, links.end());
}

}  // namespace

Graph::Graph(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics)
    : workflow_(&workflow), section_start_{0} {
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    section_start_.push_back(layouts_.emplace_back(workflow, section, section_start_.back(), diagnostics).end());
  }
  link_parents(diagnostics);
  remove_edgeless();
  link_children();
  measure_depths(diagnostics);
  check_names(diagnostics);
}

void Graph::link_parents(workflow::Diagnostics& diagnostics) {
  AxisIndex index(workflow_->experiment);
  std::vector<std::vector<Selector>> selectors(layouts_.size());
  for (std::size_t s = 0; s < layouts_.size(); ++s) {
    const auto& section = workflow_->sections[s];
    for (const auto& entry : section.dependencies)
      selectors[s].emplace_back(*workflow_, section, entry, layouts_[entry.section], index, diagnostics);
  }
  std::vector<IdRange> ranges;
  const auto select_all = [&](auto on_ranges, auto on_job_done) {
    for (std::size_t s = 0; s < layouts_.size(); ++s) {
      for (JobId job = layouts_[s].begin(); job < layouts_[s].end(); ++job) {
        const auto place = selectors[s].empty() ? Place{} : layouts_[s].place(job);
        for (auto& selector : selectors[s]) {
          ranges.clear();
          on_ranges(selector, selector.select(place, job, ranges));
        }
        on_job_done();
      }
    }
  };

  // Counting first refuses an oversized graph before it takes any memory.
  std::int64_t total = 0;
  select_all(
      [&](const Selector& selector, const workflow::Condition& /*condition*/) {
        for (const auto range : ranges) total += range.end - range.begin;
        if (total <= workflow::limits::kEdges) return;
        throw workflow::Fatal(
            selector.where(),
            "with this entry, the graph has more than the limit of {} edges. Put one job between the two sections.",
            workflow::limits::kEdges);
      },
      [] {});

  parents_.reserve(static_cast<std::size_t>(total));
  parents_start_.reserve(section_start_.back() + 1);
  parents_start_.push_back(0);
  select_all(
      [&](const Selector& /*selector*/, const workflow::Condition& condition) {
        const auto number = condition_number(condition);
        for (const auto range : ranges) {
          for (JobId parent = range.begin; parent < range.end; ++parent) parents_.push_back({parent, number});
        }
      },
      [&] {
        keep_one_per_parent(parents_, parents_start_.back());
        parents_start_.push_back(static_cast<std::uint32_t>(parents_.size()));
      });
}

std::uint32_t Graph::condition_number(const workflow::Condition& condition) {
  const auto number = static_cast<std::size_t>(std::ranges::find(conditions_, condition) - conditions_.begin());
  if (number == conditions_.size()) conditions_.push_back(condition);
  return static_cast<std::uint32_t>(number);
}

void Graph::remove_edgeless() {
  if (parents_.empty()) return;
  const JobId count = section_start_.back();
  std::vector<bool> stays(count);
  for (const auto link : parents_) stays[link.job] = true;
  for (std::size_t s = 0; s < layouts_.size(); ++s) {
    for (JobId job = section_begin(s); job < section_end(s); ++job) {
      if (!workflow_->sections[s].delete_when_edgeless || !parents(job).empty()) stays[job] = true;
    }
  }
  if (std::find(stays.begin(), stays.end(), false) == stays.end()) return;

  std::vector<JobId> new_id(count + 1);
  for (JobId job = 0; job < count; ++job) {
    new_id[job + 1] = new_id[job] + (stays[job] ? 1 : 0);
    if (!stays[job]) continue;
    laid_out_as_.push_back(job);
    parents_start_[new_id[job] + 1] = parents_start_[job + 1];
  }
  parents_start_.resize(laid_out_as_.size() + 1);
  for (auto& link : parents_) link.job = new_id[link.job];
  for (auto& start : section_start_) start = new_id[start];
}

void Graph::link_children() {
  const JobId count = section_start_.back();
  children_start_.assign(count + 2, 0);
  for (const auto link : parents_) ++children_start_[link.job + 2];
  std::partial_sum(children_start_.begin(), children_start_.end(), children_start_.begin());
  children_.resize(parents_.size());
  for (JobId job = 0; job < count; ++job) {
    for (const auto link : parents(job)) children_[children_start_[link.job + 1]++] = {job, link.condition};
  }
}

void Graph::measure_depths(workflow::Diagnostics& diagnostics) {
  const JobId count = section_start_.back();
  depth_.assign(count, 0);
  std::vector<std::uint32_t> unmet(count);
  std::vector<JobId> free;
  for (JobId job = 0; job < count; ++job) {
    unmet[job] = static_cast<std::uint32_t>(parents(job).size());
    if (unmet[job] == 0) free.push_back(job);
  }
  JobId reached = 0;
  for (; !free.empty(); ++reached) {
    const JobId job = free.back();
    free.pop_back();
    for (const auto child : children(job)) {
      depth_[child.job] = std::max(depth_[child.job], depth_[job] + 1);
      if (--unmet[child.job] == 0) free.push_back(child.job);
    }
  }
  if (reached != count) report_cycle(unmet, diagnostics);
}

void Graph::report_cycle(const std::vector<std::uint32_t>& unmet, workflow::Diagnostics& diagnostics) const {
  constexpr std::size_t kMostShown = 12;
  // Every job that was never reached has such a parent, so following them must come round.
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
  std::vector<JobId> found;
  while (!next.empty()) {
    found.push_back(next.extract(next.begin()).value().second);
    for (const auto& child : children(found.back())) next.emplace(depth(child.job), child.job);
  }
  return found;
}

bool Graph::descends(JobId job, JobId ancestor) const {
  constexpr std::size_t kMostVisited = 256;
  thread_local std::vector<JobId> visited;
  visited.assign(1, job);
  for (std::size_t next = 0; next < visited.size() && depth(job) > depth(ancestor); ++next) {
    const auto links = parents(visited[next]);
    const auto direct = std::ranges::lower_bound(links, ancestor, {}, &Link::job);
    if (direct != links.end() && direct->job == ancestor && direct->condition == 0) return true;
    for (const auto link : links.first(std::min(links.size(), kMostVisited))) {
      if (link.condition != 0 || depth(link.job) <= depth(ancestor) || visited.size() == kMostVisited) continue;
      if (std::ranges::find(visited, link.job) == visited.end()) visited.push_back(link.job);
    }
  }
  return false;
}

}  // namespace stint::graph
