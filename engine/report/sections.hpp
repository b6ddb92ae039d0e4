#pragma once

#include "engine/graph/graph.hpp"

// The graph as seen from far enough away that only sections show.
namespace stint::report {

struct SectionEdge {
  std::size_t parent = 0;
  std::size_t child = 0;
  int chunks_back = 0;  // The least that any of its jobs' edges reaches back.
};

std::vector<SectionEdge> section_edges(const graph::Graph& graph);

// The sets of sections that carry a member from one chunk to the next, such as ATM, OCE and their coupler.
std::vector<std::vector<std::size_t>> chunk_loops(const workflow::Workflow& workflow,
                                                  const std::vector<SectionEdge>& edges);

// The calendar years from a start date to the end of a chunk, counted by anniversaries so that whole years come out
// whole. 0 if chunks have no length.
double years_until(const workflow::Experiment& experiment, int date, int chunk);

}  // namespace stint::report
