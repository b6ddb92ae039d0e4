#include "engine/graph/difference.hpp"

#include <algorithm>

namespace stint::graph {

Difference difference(const Graph& before, const Graph& after) {
  Difference found;
  std::vector<std::optional<JobId>> was(after.size());
  for (JobId job = 0; job < before.size(); ++job) {
    const auto now = after.find(before.name(job));
    if (now) was[*now] = job;
    if (!now) found.removed.push_back(job);
  }
  std::vector<JobId> old_parents;
  for (JobId job = 0; job < after.size(); ++job) {
    const auto old = was[job];
    if (!old) {
      found.added.push_back(job);
      continue;
    }
    old_parents.clear();
    for (const auto& parent : before.parents(*old)) old_parents.push_back(parent.job);
    std::ranges::sort(old_parents);
    const auto is_new = [&](const Link& link) {
      const auto parent = was[link.job];
      return !parent || !std::ranges::binary_search(old_parents, *parent);
    };
    if (std::ranges::any_of(after.parents(job), is_new) || before.place(*old).splits != after.place(job).splits)
      found.with_new_parent.push_back(*old);
  }
  return found;
}

}  // namespace stint::graph
