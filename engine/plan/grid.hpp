#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "engine/graph/lines.hpp"
#include "engine/plan/state.hpp"

namespace stint::plan {

// One character stands for all jobs of a cell.
namespace cell {
inline constexpr char kFailed = 'F';
inline constexpr char kHeld = 'H';
inline constexpr char kRunning = 'R';
inline constexpr char kQueued = 'q';
inline constexpr char kDone = '#';
inline constexpr char kPartlyDone = '+';
inline constexpr char kWaiting = '.';
inline constexpr char kNoJobs = ' ';

// What most needs a person's eye wins.
char merge(char a, char b);
char of(JobState state);
}  // namespace cell

struct GridRow {
  std::string first;  // The names of its first and last member.
  std::string last;
  std::int64_t done = 0;
  std::int64_t total = 0;
  std::string cells;

  [[nodiscard]] std::string save() const;
  static GridRow load(std::string_view saved);
};

// The jobs' states by member and chunk, in a bounded number of cells, so that a look at a million jobs costs no more
// than one at a thousand. Without chunks, each section has a column.
class Grid {
 public:
  Grid(const graph::Graph& graph, const State& state);

  void move(JobId job, JobState from, JobState to);
  // The rows that have changed since the last call; at first, all that have jobs.
  std::set<std::size_t> take_changed() { return std::exchange(changed_, {}); }
  [[nodiscard]] GridRow row(std::size_t index) const;
  // What each column starts with: a chunk's number, or a section's name.
  [[nodiscard]] Strings columns() const;

 private:
  using Cell = std::array<std::int32_t, std::size(kJobStateNames)>;
  [[nodiscard]] std::size_t cell_of(const graph::Place& place) const;

  const graph::Graph& graph_;
  graph::Lines lines_;  // The shared one has the last row to itself.
  std::size_t lines_per_row_;
  std::size_t rows_;
  int chunks_ = 0;
  int chunks_per_column_ = 1;
  std::size_t columns_;
  std::vector<std::size_t> column_of_section_;  // For jobs without a chunk.
  std::vector<Cell> cells_;
  std::set<std::size_t> changed_;
};

}  // namespace stint::plan
