#include "engine/report/graph_formats.hpp"

#include "base/names.hpp"

// Job names hold no quote, bracket or backslash, so no format needs to escape them.
namespace stint::report {
namespace {

using graph::Graph;
using graph::JobId;

std::string status_name(const workflow::Condition& condition) {
  return upper(workflow::kStatusNames[index_of(condition.status)]);
}

void print_text(std::FILE* out, const Graph& graph) {
  for (JobId job = 0; job < graph.size(); ++job) {
    Strings parents;
    for (const auto& link : graph.parents(job)) {
      parents.push_back(graph.name(link.job) +
                        (link.condition != 0 ? fmt::format(" ({})", condition_label(graph.condition(link))) : ""));
    }
    fmt::print(out, "{}{}{}\n", graph.name(job), parents.empty() ? "" : " <- ", join(parents, " "));
  }
}

std::string condition_json(const workflow::Condition& condition) {
  Strings fields;
  if (condition.status != workflow::Status::completed)
    fields.push_back(fmt::format(R"("status": "{}")", status_name(condition)));
  if (condition.from_step > 0) fields.push_back(fmt::format(R"("from_step": {})", condition.from_step));
  if (condition.weak) fields.emplace_back(R"("weak": true)");
  if (const auto& [count, percent] = condition.quorum; condition.quorum.is_set())
    fields.push_back(fmt::format(R"("quorum": "{}{}")", count + percent, percent > 0 ? "%" : ""));
  return fields.empty() ? "" : fmt::format(", {{{}}}", join(fields, ", "));
}

void print_json(std::FILE* out, const Graph& graph) {
  fmt::print(out, "{{\n  \"jobs\": [");
  for (JobId job = 0; job < graph.size(); ++job)
    fmt::print(out, "{}\n    \"{}\"", job == 0 ? "" : ",", graph.name(job));
  fmt::print(out, "\n  ],\n  \"edges\": [");
  const char* separator = "";
  for (JobId job = 0; job < graph.size(); ++job) {
    for (const auto& link : graph.parents(job)) {
      fmt::print(out, "{}\n    [\"{}\", \"{}\"{}]", std::exchange(separator, ","), graph.name(link.job),
                 graph.name(job), condition_json(graph.condition(link)));
    }
  }
  fmt::print(out, "\n  ]\n}}\n");
}

void print_dot(std::FILE* out, const Graph& graph) {
  fmt::print(out, "digraph \"{}\" {{\n  node [shape=box];\n", graph.workflow().expid);
  for (JobId job = 0; job < graph.size(); ++job) {
    fmt::print(out, "  \"{}\";\n", graph.name(job));
    for (const auto& link : graph.parents(job)) {
      const auto style = link.condition != 0
                             ? fmt::format(" [style=dashed, label=\"{}\"]", condition_label(graph.condition(link)))
                             : "";
      fmt::print(out, "  \"{}\" -> \"{}\"{};\n", graph.name(link.job), graph.name(job), style);
    }
  }
  fmt::print(out, "}}\n");
}

void print_mermaid(std::FILE* out, const Graph& graph) {
  fmt::print(out, "flowchart TD\n");
  for (JobId job = 0; job < graph.size(); ++job) fmt::print(out, "  j{}[\"{}\"]\n", job, graph.name(job));
  for (JobId job = 0; job < graph.size(); ++job) {
    for (const auto& link : graph.parents(job)) {
      const auto arrow =
          link.condition != 0 ? fmt::format("-.->|\"{}\"|", condition_label(graph.condition(link))) : "-->";
      fmt::print(out, "  j{} {} j{}\n", link.job, arrow, job);
    }
  }
}

}  // namespace

std::string condition_label(const workflow::Condition& condition) {
  Strings parts;
  if (condition.status != workflow::Status::completed) parts.push_back(status_name(condition));
  if (condition.from_step > 0) parts.push_back(fmt::format("step {}", condition.from_step));
  if (condition.weak) parts.emplace_back("weak");
  return join(parts, ", ");
}

void print_graph(std::FILE* out, const Graph& graph, GraphFormat format) {
  constexpr void (*kPrinters[])(std::FILE*, const Graph&) = {print_text, print_json, print_dot, print_mermaid,
                                                             print_svg};
  kPrinters[index_of(format)](out, graph);
}

}  // namespace stint::report
