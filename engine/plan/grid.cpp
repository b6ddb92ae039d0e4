#include "engine/plan/grid.hpp"

#include <algorithm>
#include <limits>

#include "base/names.hpp"

namespace stint::plan {
namespace {

constexpr std::int64_t kMostRows = 500;
constexpr std::int64_t kMostColumns = 60;

std::int64_t divide_up(std::int64_t count, std::int64_t by) { return (count + by - 1) / by; }

}  // namespace

char cell::merge(char a, char b) {
  if (a == kNoJobs || b == kNoJobs || a == b) return a == kNoJobs ? b : a;
  for (const char urgent : {kFailed, kHeld, kRunning, kQueued}) {
    if (a == urgent || b == urgent) return urgent;
  }
  return kPartlyDone;
}

char cell::of(JobState state) {
  return std::array{kWaiting, kQueued, kRunning, kDone, kFailed, kHeld, kDone}.at(index_of(state));
}

std::string GridRow::save() const { return fmt::format("{}/{}/{}/{}/{}", first, last, done, total, cells); }

GridRow GridRow::load(std::string_view saved) {
  auto fields = split(saved, '/');
  fields.resize(5);
  return {fields[0], fields[1], parse_integer(fields[2]).value_or(0), parse_integer(fields[3]).value_or(0), fields[4]};
}

Grid::Grid(const graph::Graph& graph, const State& state) : graph_(graph), lines_(graph.workflow()) {
  const auto& workflow = graph.workflow();
  const auto sections = workflow.sections.size();
  const auto lines = static_cast<std::int64_t>(lines_.shared());
  lines_per_row_ = std::max<std::size_t>(static_cast<std::size_t>(divide_up(lines, kMostRows)), 1);
  rows_ = static_cast<std::size_t>(divide_up(lines, static_cast<std::int64_t>(lines_per_row_))) + 1;
  chunks_ = static_cast<int>(graph::Lines::length(workflow, workflow::kChunk));
  chunks_per_column_ = static_cast<int>(std::max<std::int64_t>(divide_up(chunks_, kMostColumns), 1));
  columns_ =
      static_cast<std::size_t>(chunks_ > 0 ? divide_up(chunks_, chunks_per_column_)
                                           : std::clamp<std::int64_t>(std::ssize(workflow.sections), 1, kMostColumns));

  const auto depth_of = [&](std::size_t section) {
    const JobId first = graph.section_begin(section);
    return first < graph.section_end(section) ? graph.depth(first) : std::numeric_limits<std::uint32_t>::max();
  };
  auto first_chunk_depth = std::numeric_limits<std::uint32_t>::max();
  for (std::size_t section = 0; section < sections; ++section) {
    if (workflow.sections[section].has_axis[workflow::kChunk])
      first_chunk_depth = std::min(first_chunk_depth, depth_of(section));
  }
  for (std::size_t section = 0; section < sections; ++section) {
    const auto before_or_after = depth_of(section) <= first_chunk_depth ? 0 : columns_ - 1;
    column_of_section_.push_back(chunks_ > 0 ? before_or_after : std::min(section, columns_ - 1));
  }

  cells_.resize(rows_ * columns_);
  graph.for_each_place(
      [&](JobId job, const graph::Place& place) { ++cells_[cell_of(place)].at(index_of(state.of(job))); });
  for (std::size_t index = 0; index < cells_.size(); ++index) {
    if (cells_[index] != Cell{}) changed_.insert(index / columns_);
  }
}

std::size_t Grid::cell_of(const graph::Place& place) const {
  const auto line = lines_.of(place);
  const auto row = line == lines_.shared() ? rows_ - 1 : line / lines_per_row_;
  if (place.chunk == graph::Place::kNone) return row * columns_ + column_of_section_[place.section];
  return row * columns_ +
         static_cast<std::size_t>((place.chunk - graph_.workflow().experiment.first_chunk) / chunks_per_column_);
}

void Grid::move(JobId job, JobState from, JobState to) {
  const auto index = cell_of(graph_.place(job));
  --cells_[index].at(index_of(from));
  ++cells_[index].at(index_of(to));
  changed_.insert(index / columns_);
}

GridRow Grid::row(std::size_t index) const {
  GridRow row;
  if (const auto first = index * lines_per_row_; index + 1 < rows_) {
    row.first = lines_.short_name(first);
    row.last = lines_.short_name(std::min(first + lines_per_row_, lines_.shared()) - 1);
  }
  for (const auto& counts : std::span(cells_).subspan(index * columns_, columns_)) {
    char shown = cell::kNoJobs;
    for (std::size_t state = 0; state < counts.size(); ++state) {
      const char own = cell::of(static_cast<JobState>(state));
      if (counts.at(state) > 0) shown = cell::merge(shown, own);
      row.total += counts.at(state);
      row.done += own == cell::kDone ? counts.at(state) : 0;
    }
    row.cells += shown;
  }
  return row;
}

Strings Grid::columns() const {
  const auto& workflow = graph_.workflow();
  Strings names;
  for (std::size_t column = 0; column < columns_ && (chunks_ > 0 || column < workflow.sections.size()); ++column) {
    names.push_back(
        chunks_ > 0 ? std::to_string(workflow.experiment.first_chunk + static_cast<int>(column) * chunks_per_column_)
                    : workflow.sections[column].name);
  }
  return names;
}

}  // namespace stint::plan
