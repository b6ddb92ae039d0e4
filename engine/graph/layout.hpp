#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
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

  [[nodiscard]] int size() const { return size_; }
  // How many are kept before a position, which is also the index of a kept one.
  [[nodiscard]] int kept_before(int position) const {
    return multiples_before(std::clamp(position, first_, length_)) - dropped_;
  }
  [[nodiscard]] int position(int index) const {
    return static_cast<int>(std::min<std::int64_t>(std::int64_t{dropped_ + index + 1} * frequency_, length_)) - 1;
  }

 private:
  [[nodiscard]] int multiples_before(int position) const {
    if (frequency_ == 1) return position;
    return position / frequency_ + (position == length_ && length_ % frequency_ != 0 ? 1 : 0);  // The last is kept.
  }

  int length_ = 1;
  int frequency_ = 1;
  int first_ = 0;
  int dropped_ = 0;  // Those that would be kept, but come before the first.
  int size_ = 1;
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
  [[nodiscard]] JobId first_at(int date, int member, int chunk) const {
    const auto before_date = cells_before(date, 0);
    const auto per_member = member == 0 ? 0 : cells_before(date + 1, 0) - before_date;
    return static_cast<JobId>(begin_ + before_date * kept(workflow::kMember).size() + per_member * member +
                              cells_before(date, chunk) - before_date);
  }
  [[nodiscard]] Place place(JobId id) const;
  // Calls `visit(id, place)` for each job in turn, at a fraction of the cost of place().
  template <class Visit>
  void for_each_place(Visit visit) const;
  [[nodiscard]] std::optional<JobId> id_of(const Place& place) const;

 private:
  void count_auto_splits(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics);
  // Jobs of one member before a date's chunk, over all dates.
  [[nodiscard]] std::int64_t cells_before(int date, int chunk) const {
    const auto cell = std::int64_t{date} * kept(workflow::kChunk).size() + chunk;
    return auto_splits_before_.empty() ? cell * std::max(section_->splits, 1)
                                       : auto_splits_before_[static_cast<std::size_t>(cell)];
  }
  // That of the first split at these indexes.
  [[nodiscard]] Place place_at(int date, int member, int chunk) const {
    using namespace workflow;
    Place place{.section = index_};
    if (section_->has_axis[kDate]) place.date = kept(kDate).position(date);
    if (section_->has_axis[kMember]) place.member = kept(kMember).position(member);
    if (section_->has_axis[kChunk]) place.chunk = kept(kChunk).position(chunk) + first_chunk_;
    if (section_->splits == 0) return place;
    place.split = 1;
    place.splits = static_cast<int>(cells_before(date, chunk + 1) - cells_before(date, chunk));
    return place;
  }

  const workflow::Section* section_;
  std::size_t index_;
  int first_chunk_;
  JobId begin_ = 0;
  JobId end_ = 0;
  std::array<KeptPositions, 3> kept_;
  std::vector<std::uint32_t> auto_splits_before_;
};

template <class Visit>
void SectionLayout::for_each_place(Visit visit) const {
  JobId id = begin_;
  for (int date = 0; id < end_; ++date) {
    for (int member = 0; member < kept(workflow::kMember).size(); ++member) {
      for (int chunk = 0; chunk < kept(workflow::kChunk).size(); ++chunk) {
        auto place = place_at(date, member, chunk);
        for (; place.split <= place.splits; ++place.split) visit(id++, std::as_const(place));
      }
    }
  }
}

int axis_length(const workflow::Experiment& experiment, Axis axis);
// A job's position on an axis, from 0, or Place::kNone.
int position_on(const workflow::Experiment& experiment, const Place& place, Axis axis);

}  // namespace stint::graph
