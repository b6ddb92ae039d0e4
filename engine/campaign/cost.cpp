#include "engine/campaign/cost.hpp"

#include "engine/journal/retry_state.hpp"

namespace stint {

Cost cost_of(const Campaign& campaign) {
  // Beyond this many, some of a section's jobs stand for the others.
  constexpr JobId kMostCounted = 5000;
  Cost cost;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const JobId begin = campaign.graph.section_begin(section);
    const JobId count = campaign.graph.section_end(section) - begin;
    const JobId counted = std::min(count, kMostCounted);
    for (std::uint64_t i = 0; i < counted; ++i) {
      const auto job = static_cast<JobId>(begin + i * count / counted);
      const auto budget = campaign.budget(job);
      const double per_second = static_cast<double>(campaign.cores(job)) * count / counted / 3600;
      cost.once += per_second * static_cast<double>(budget.seconds);
      cost.worst += per_second * journal::most_seconds(budget);
    }
  }
  return cost;
}

}  // namespace stint
