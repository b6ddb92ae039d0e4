#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/graph/layout.hpp"

namespace stint::graph {

// One end of an edge, as seen from the other.
struct Link {
  JobId job;
  std::uint32_t condition;  // 0 for a plain edge.
};

// A workflow's jobs and edges, in flat arrays. It is a pure function of the workflow, which must outlive it.
// A section's jobs have consecutive ids, in the order date, member, chunk, split.
class Graph {
 public:
  // Reports a cycle, and throws Fatal for a graph past the limits.
  Graph(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics);

  [[nodiscard]] JobId size() const { return static_cast<JobId>(depth_.size()); }
  [[nodiscard]] std::size_t edge_count() const { return parents_.size(); }
  [[nodiscard]] std::span<const Link> parents(JobId job) const { return slice(parents_, parents_start_, job); }
  [[nodiscard]] std::span<const Link> children(JobId job) const { return slice(children_, children_start_, job); }
  [[nodiscard]] const workflow::Condition& condition(const Link& link) const { return conditions_[link.condition]; }
  // The length of the longest path to the job, so always more than any ancestor's.
  [[nodiscard]] std::uint32_t depth(JobId job) const { return depth_[job]; }

  [[nodiscard]] std::size_t section_of(JobId job) const;
  [[nodiscard]] JobId section_begin(std::size_t section) const { return section_start_[section]; }
  [[nodiscard]] JobId section_end(std::size_t section) const { return section_start_[section + 1]; }
  [[nodiscard]] Place place(JobId job) const;
  [[nodiscard]] std::string name(JobId job) const { return workflow_->job_name(place(job)); }
  [[nodiscard]] std::optional<JobId> find(std::string_view name) const;

  // Whether plain edges lead from `ancestor` to `job`. It looks only near the job, and says no beyond that.
  [[nodiscard]] bool descends(JobId job, JobId ancestor) const;
  // The jobs and all that wait for them, parents first.
  [[nodiscard]] std::vector<JobId> with_descendants(const std::vector<JobId>& jobs) const;

  [[nodiscard]] const workflow::Workflow& workflow() const { return *workflow_; }

 private:
  static std::span<const Link> slice(const std::vector<Link>& links, const std::vector<std::uint32_t>& start,
                                     JobId job) {
    return {links.data() + start[job], links.data() + start[job + 1]};
  }

  void link_parents(workflow::Diagnostics& diagnostics);
  std::uint32_t condition_number(const workflow::Condition& condition);
  void remove_edgeless();
  void link_children();
  void measure_depths(workflow::Diagnostics& diagnostics);
  void report_cycle(const std::vector<std::uint32_t>& unmet, workflow::Diagnostics& diagnostics) const;
  void check_names(workflow::Diagnostics& diagnostics) const;
  [[nodiscard]] std::optional<JobId> find_in(std::size_t section, std::string_view prefix) const;

  const workflow::Workflow* workflow_;
  std::vector<SectionLayout> layouts_;
  std::vector<JobId> section_start_;
  std::vector<JobId> laid_out_as_;  // Each job's id in the layouts; empty if no job was removed.
  std::vector<std::uint32_t> parents_start_;
  std::vector<std::uint32_t> children_start_;
  std::vector<Link> parents_;
  std::vector<Link> children_;
  std::vector<std::uint32_t> depth_;
  std::vector<workflow::Condition> conditions_{1};
  mutable std::unordered_map<std::string_view, int> date_positions_;
  mutable std::unordered_map<std::string_view, int> member_positions_;
};

}  // namespace stint::graph
