// A layered drawing that needs no Graphviz: one row for each depth, and a member's jobs below each other.
#include <algorithm>
#include <map>

#include "engine/report/graph_formats.hpp"

namespace stint::report {
namespace {

using graph::JobId;

constexpr JobId kMostJobs = 5000;
constexpr int kRowHeight = 64;
constexpr int kBoxHeight = 26;
constexpr int kGap = 16;
constexpr const char* kFills[] = {"#dbeafe", "#dcfce7", "#fef3c7", "#fce7f3",
                                  "#ede9fe", "#cffafe", "#ffedd5", "#e5e7eb"};

struct Drawing {
  std::vector<int> centre;
  int box_width = 0;
  int width = 0;
  int height = 0;
};

Drawing lay_out(const graph::Graph& graph) {
  Drawing drawing{.centre = std::vector<int>(graph.size())};
  std::map<std::pair<int, int>, std::map<std::uint32_t, std::vector<JobId>>> columns;
  for (JobId job = 0; job < graph.size(); ++job) {
    const auto place = graph.place(job);
    columns[{place.date, place.member}][graph.depth(job)].push_back(job);
    drawing.box_width = std::max(drawing.box_width, static_cast<int>(graph.name(job).size()) * 15 / 2 + kGap);
    drawing.height = std::max(drawing.height, static_cast<int>(graph.depth(job)) * kRowHeight + kBoxHeight + 2 * kGap);
  }
  const int pitch = drawing.box_width + kGap;
  for (const auto& [place, rows] : columns) {
    int widest = 0;
    for (const auto& [depth, jobs] : rows) widest = std::max(widest, static_cast<int>(jobs.size()));
    for (const auto& [depth, jobs] : rows) {
      int x = drawing.width + (widest - static_cast<int>(jobs.size()) + 1) * pitch / 2;
      for (const JobId job : jobs) drawing.centre[job] = std::exchange(x, x + pitch);
    }
    drawing.width += widest * pitch;
  }
  return drawing;
}

}  // namespace

void print_svg(std::FILE* out, const graph::Graph& graph) {
  if (graph.size() > kMostJobs) {
    throw UserError("{} jobs are too many to draw; the limit is {}. Draw a part, as with --set EXPERIMENT.NUMCHUNKS=3.",
                    graph.size(), kMostJobs);
  }
  const auto drawing = lay_out(graph);
  const auto top = [&](JobId job) { return static_cast<int>(graph.depth(job)) * kRowHeight + kGap; };
  fmt::print(
      out,
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="monospace" font-size="12" text-anchor="middle">
<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#64748b"/></marker>
<rect width="100%" height="100%" fill="white"/>
)",
      drawing.width, drawing.height);
  for (JobId job = 0; job < graph.size(); ++job) {
    for (const auto& link : graph.parents(job)) {
      fmt::print(
          out,
          R"svg(<line x1="{}" y1="{}" x2="{}" y2="{}" stroke="#64748b" stroke-dasharray="{}" marker-end="url(#tip)"><title>{}</title></line>{})svg",
          drawing.centre[link.job], top(link.job) + kBoxHeight, drawing.centre[job], top(job),
          link.condition != 0 ? "4 3" : "none", condition_label(graph.condition(link)), '\n');
    }
  }
  for (JobId job = 0; job < graph.size(); ++job) {
    fmt::print(
        out,
        R"(<rect x="{}" y="{}" width="{}" height="{}" rx="4" fill="{}" stroke="#334155"/><text x="{}" y="{}">{}</text>{})",
        drawing.centre[job] - drawing.box_width / 2, top(job), drawing.box_width, kBoxHeight,
        kFills[graph.section_of(job) % std::size(kFills)], drawing.centre[job], top(job) + 17, graph.name(job), '\n');
  }
  fmt::print(out, "</svg>\n");
}

}  // namespace stint::report
