#pragma once

#include "engine/graph/links.hpp"

namespace stint::graph {

// The parents of each job, sorted, and after the jobs those of each barrier. It adds the conditions that it meets.
// Throws Fatal for a graph past the limits.
Adjacency link_parents(const workflow::Workflow& workflow, const std::vector<SectionLayout>& layouts,
                       std::vector<workflow::Condition>& conditions, workflow::Diagnostics& diagnostics);

}  // namespace stint::graph
