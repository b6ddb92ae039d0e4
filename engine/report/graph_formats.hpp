#pragma once

#include <cstdio>

#include "engine/graph/graph.hpp"

namespace stint::report {

enum class GraphFormat { text, json, dot, mermaid, svg };
inline constexpr std::string_view kGraphFormatNames[] = {"text", "json", "dot", "mermaid", "svg"};

// Writes as it goes, so that a million jobs need no more memory than the graph has.
void print_graph(std::FILE* out, const graph::Graph& graph, GraphFormat format);
void print_svg(std::FILE* out, const graph::Graph& graph);

// "RUNNING, step 2, weak"; empty for a plain edge.
std::string condition_label(const workflow::Condition& condition);

}  // namespace stint::report
