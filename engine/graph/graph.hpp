#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/graph/links.hpp"

namespace stint::graph {

// A workflow's jobs and edges, in flat arrays. It is a pure function of the workflow, which must outlive it.
// A section's jobs have consecutive ids, in the order date, member, chunk, split.
// Where jobs wait for many parents, a barrier stands between them: a node of its own, with an id past the jobs'. So two
// sections of N jobs that all wait for all take 2N links, and not N times N.
class Graph {
 public:
  // Reports a cycle, and throws Fatal for a graph past the limits.
  Graph(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics);

  [[nodiscard]] JobId size() const { return section_start_.back(); }
  [[nodiscard]] Links parents(JobId job) const { return {parents_, direct_parents(job), barriers_before(job)}; }
  [[nodiscard]] Links children(JobId job) const { return {children_, direct_children(job), barriers_after(job)}; }

  // With the barriers. A link to or from one has the condition of the edges that it stands for.
  [[nodiscard]] JobId node_count() const { return static_cast<JobId>(depth_.size()); }
  [[nodiscard]] std::span<const Link> links_before(JobId node) const { return parents_.of(node); }
  [[nodiscard]] std::span<const Link> links_after(JobId node) const { return children_.of(node); }
  [[nodiscard]] std::span<const Link> direct_parents(JobId node) const { return to_jobs(parents_.of(node)); }
  [[nodiscard]] std::span<const Link> direct_children(JobId node) const { return to_jobs(children_.of(node)); }
  [[nodiscard]] std::span<const Link> barriers_before(JobId job) const {
    return parents_.of(job).subspan(direct_parents(job).size());
  }
  [[nodiscard]] std::span<const Link> barriers_after(JobId job) const {
    return children_.of(job).subspan(direct_children(job).size());
  }

  [[nodiscard]] const workflow::Condition& condition(const Link& link) const { return conditions_[link.condition]; }
  // The length of the longest path to the job, so always more than any ancestor's.
  [[nodiscard]] std::uint32_t depth(JobId job) const { return depth_[job]; }

  [[nodiscard]] std::size_t section_of(JobId job) const;
  [[nodiscard]] JobId section_begin(std::size_t section) const { return section_start_[section]; }
  [[nodiscard]] JobId section_end(std::size_t section) const { return section_start_[section + 1]; }
  [[nodiscard]] Place place(JobId job) const;
  // Calls `visit(job, place)` for each job in turn, at a fraction of the cost of place().
  template <class Visit>
  void for_each_place(Visit visit) const {
    JobId job = 0;
    for (const auto& layout : layouts_) {
      layout.for_each_place([&](JobId laid_out, const Place& place) {
        if (job < size() && (laid_out_as_.empty() || laid_out_as_[job] == laid_out)) visit(job++, place);
      });
    }
  }
  [[nodiscard]] std::string name(JobId job) const { return workflow_->job_name(place(job)); }
  [[nodiscard]] std::optional<JobId> find(std::string_view name) const;

  // Whether plain edges lead from `ancestor` to `job`. It looks only near the job, and says no beyond that.
  [[nodiscard]] bool descends(JobId job, JobId ancestor) const;
  // The jobs and all that wait for them, parents first.
  [[nodiscard]] std::vector<JobId> with_descendants(const std::vector<JobId>& jobs) const;

  [[nodiscard]] const workflow::Workflow& workflow() const { return *workflow_; }

 private:
  [[nodiscard]] std::span<const Link> to_jobs(std::span<const Link> links) const {
    if (links.empty() || links.back().job < size()) return links;
    return {links.begin(), std::ranges::lower_bound(links, size(), {}, &Link::job)};
  }

  void remove_edgeless();
  void remove_left_out_members(workflow::Diagnostics& diagnostics);
  void remove(const std::vector<bool>& goes);
  void link_children();
  void measure_depths(workflow::Diagnostics& diagnostics);
  void report_cycle(const std::vector<std::uint32_t>& unmet, workflow::Diagnostics& diagnostics) const;
  void check_names(workflow::Diagnostics& diagnostics) const;
  [[nodiscard]] std::optional<JobId> find_in(std::size_t section, std::string_view prefix) const;

  const workflow::Workflow* workflow_;
  std::vector<SectionLayout> layouts_;
  std::vector<JobId> section_start_;
  std::vector<JobId> laid_out_as_;  // Each job's id in the layouts; empty if no job was removed.
  Adjacency parents_;
  Adjacency children_;
  std::vector<std::uint32_t> depth_;
  std::vector<workflow::Condition> conditions_{1};
  mutable std::unordered_map<std::string_view, int> date_positions_;
  mutable std::unordered_map<std::string_view, int> member_positions_;
};

}  // namespace stint::graph
