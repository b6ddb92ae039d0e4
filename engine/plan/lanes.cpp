#include "engine/plan/lanes.hpp"

#include <algorithm>

namespace stint::plan {

Lanes::Lanes(const graph::Graph& graph, const std::function<bool(JobId, JobId)>& ask_alike) : first_(graph.size()) {
  for (std::size_t section = 0; section < graph.workflow().sections.size(); ++section) {
    const JobId begin = graph.section_begin(section);
    for (JobId job = begin; job < graph.section_end(section); ++job) {
      first_[job] = job > begin && graph.descends(job, job - 1) && ask_alike(job - 1, job) ? first_[job - 1] : job;
    }
  }
}

JobId Lanes::last_of(JobId job) const {
  return static_cast<JobId>(std::ranges::upper_bound(first_, first_[job]) - first_.begin()) - 1;
}

}  // namespace stint::plan
