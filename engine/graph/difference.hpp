#pragma once

#include "engine/graph/graph.hpp"

namespace stint::graph {

// Jobs are told apart by name.
struct Difference {
  std::vector<JobId> added;            // In the new graph.
  std::vector<JobId> removed;          // These two are in the old one.
  std::vector<JobId> with_new_parent;  // Or as one of another number of splits.
};

Difference difference(const Graph& before, const Graph& after);

}  // namespace stint::graph
