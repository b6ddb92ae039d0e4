#pragma once

#include <vector>

#include "engine/graph/graph.hpp"

namespace stint::graph {

// For each job, whether RERUN leaves it out. Empty if RERUN is off.
std::vector<bool> left_out_by_rerun(const Graph& graph, workflow::Diagnostics& diagnostics);

}  // namespace stint::graph
