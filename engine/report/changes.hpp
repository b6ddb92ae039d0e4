#pragma once

#include "engine/graph/graph.hpp"
#include "engine/workflow/source.hpp"

namespace stint::report {

// "KEY: old -> new", or the lines of a longer text that differ.
std::string change_text(const workflow::Change& change);
// "12 jobs (8 SIM, 4 POST)"
std::string jobs_by_section(const graph::Graph& graph, const std::vector<graph::JobId>& jobs);

}  // namespace stint::report
