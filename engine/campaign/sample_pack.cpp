#include "engine/campaign/sample_pack.hpp"

#include "engine/plan/packing.hpp"

namespace stint {

SamplePack sample_pack(const Campaign& campaign, JobId job) {
  const auto& graph = campaign.graph;
  const auto& wrapper = *campaign.wrapper_of(job);
  if (wrapper.is_pool()) {
    std::int64_t cores = 0;
    for (const auto section : wrapper.sections)
      cores +=
          (graph.section_end(section) - graph.section_begin(section)) * campaign.cores(graph.section_begin(section));
    SamplePack sample{campaign.pool_submission(wrapper, std::min(cores, wrapper.max_cores.value_or(cores)))};
    sample.submission.request.seconds = wrapper.max_seconds;
    sample.submission.request.least_seconds = wrapper.least_seconds;
    return sample;
  }
  std::vector<JobId> starters{job};
  for (const auto section : wrapper.sections) {
    for (JobId other = graph.section_begin(section);
         other < graph.section_end(section) && std::ssize(starters) < wrapper.width.most; ++other) {
      if (other != job && graph.depth(other) == graph.depth(job)) starters.push_back(other);
    }
  }
  const auto can_follow = [&](JobId later, const std::function<bool(JobId)>& is_inside) {
    return campaign.wrapper_of(later) == &wrapper &&
           std::ranges::all_of(graph.direct_parents(later), [&](const graph::Link& parent) {
             return graph.depth(parent.job) < graph.depth(job) || (parent.condition == 0 && is_inside(parent.job));
           });
  };
  const auto packing = plan::pack(graph, wrapper, starters, {campaign.rules.seconds, campaign.rules.cores, can_follow});
  if (packing.jobs.size() < 2) return {campaign.submission(job), 1};
  auto starts = packing.jobs;
  std::erase_if(starts, [&](JobId each) {
    return campaign.lanes().previous(each) && std::ranges::count(packing.jobs, each - 1) > 0;
  });
  SamplePack sample{campaign.pack_submission(starts, packing.cores), std::ssize(packing.jobs)};
  sample.submission.request.seconds = packing.seconds;
  return sample;
}

}  // namespace stint
