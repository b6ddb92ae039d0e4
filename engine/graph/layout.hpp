#pragma once

#include <cstdint>
#include <vector>

#include "engine/workflow/workflow.hpp"

namespace stint::graph {

using JobId = std::uint32_t;
using workflow::Axis;
using workflow::Place;

// Half-open.
struct Range {
  int begin = 0;
  int end = 0;
};

// The positions that a section keeps on one axis, after FREQUENCY and DELAY. An axis that it lacks has one, unnamed.
class KeptPositions {
 public:
  KeptPositions() = default;
  KeptPositions(int length, int frequency, int first);

  [[nodiscard]] int size() const { return kept_before(length_); }
  // How many are kept before a position, which is also the index of a kept one.
  [[nodiscard]] int kept_before(int position) const;
  [[nodiscard]] int position(int index) const;

 private:
  [[nodiscard]] int multiples_before(int position) const;

  int length_ = 1;
  int frequency_ = 1;
  int first_ = 0;
};

// Where a section's jobs lie among the ids: by date, then member, then chunk, then split. No job takes any memory.
class SectionLayout {
 public:
  SectionLayout(const workflow::Workflow& workflow, std::size_t section, std::int64_t first_id,
                workflow::Diagnostics& diagnostics);

  [[nodiscard]] JobId begin() const { return begin_; }
  [[nodiscard]] JobId end() const { return end_; }
  [[nodiscard]] const KeptPositions& kept(Axis axis) const { return kept_.at(axis); }
  // The first split at these indexes. The innermost ones may be one past the last.
  [[nodiscard]] JobId first_at(int date, int member, int chunk) const;
  [[nodiscard]] Place place(JobId id) const;
  [[nodiscard]] std::optional<JobId> id_of(const Place& place) const;

 private:
  void count_auto_splits(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics);
  // Jobs of one member before a date's chunk, over all dates.
  [[nodiscard]] std::int64_t cells_before(int date, int chunk) const;

  const workflow::Section* section_;
  std::size_t index_;
  int first_chunk_;
  JobId begin_ = 0;
  JobId end_ = 0;
  std::array<KeptPositions, 3> kept_;
  std::vector<std::uint32_t> auto_splits_before_;
};

int axis_length(const workflow::Experiment& experiment, Axis axis);
// A job's position on an axis, from 0, or Place::kNone.
int position_on(const workflow::Experiment& experiment, const Place& place, Axis axis);

}  // namespace stint::graph
