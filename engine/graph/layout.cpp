#include "engine/graph/layout.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "engine/workflow/limits.hpp"

namespace stint::graph {

using workflow::kChunk;
using workflow::kDate;
using workflow::kMember;
namespace limits = workflow::limits;

namespace {

[[noreturn]] void too_many_jobs(const workflow::Section& section) {
  throw workflow::Fatal(
      section.keys->key_where,
      "with {}, the workflow has more than the limit of {} jobs. Use longer chunks, or split the campaign.",
      section.name, limits::kJobs);
}

// The last index in [0, count) whose key is at most `value`.
template <class KeyOf>
int last_at_most(int count, std::int64_t value, KeyOf key_of) {
  int low = 0;
  for (int high = count; high - low > 1;) {
    const int middle = low + (high - low) / 2;
    (key_of(middle) <= value ? low : high) = middle;
  }
  return low;
}

}  // namespace

KeptPositions::KeptPositions(int length, int frequency, int first)
    : length_(length),
      frequency_(frequency),
      first_(std::clamp(first, 0, length)),
      dropped_(multiples_before(first_)),
      size_(kept_before(length)) {}

int axis_length(const workflow::Experiment& experiment, Axis axis) {
  return axis == kChunk ? experiment.chunk_count()
                        : static_cast<int>(axis == kDate ? experiment.dates.size() : experiment.members.size());
}

int position_on(const workflow::Experiment& experiment, const Place& place, Axis axis) {
  if (axis == kChunk) return place.chunk == Place::kNone ? Place::kNone : place.chunk - experiment.first_chunk;
  return axis == kDate ? place.date : place.member;
}

SectionLayout::SectionLayout(const workflow::Workflow& workflow, std::size_t section, std::int64_t first_id,
                             workflow::Diagnostics& diagnostics)
    : section_(&workflow.sections[section]), index_(section), first_chunk_(workflow.experiment.first_chunk) {
  auto count = static_cast<double>(std::max(section_->splits, 1));
  for (const Axis axis : {kDate, kMember, kChunk}) {
    if (!section_->has_axis.at(axis)) continue;
    const bool is_thinned = axis + 1 == index_of(section_->running);
    kept_.at(axis) = {axis_length(workflow.experiment, axis), is_thinned ? section_->frequency : 1,
                      axis == kChunk ? section_->delay - first_chunk_ + 1 : 0};
    count *= kept(axis).size();
  }
  if (count > static_cast<double>(limits::kJobs - first_id)) too_many_jobs(*section_);
  begin_ = static_cast<JobId>(first_id);
  if (section_->splits == workflow::Section::kAutoSplits && count > 0) count_auto_splits(workflow, diagnostics);
  end_ = first_at(kept(kDate).size(), 0, 0);
}

void SectionLayout::count_auto_splits(const workflow::Workflow& workflow, workflow::Diagnostics& diagnostics) {
  const auto& experiment = workflow.experiment;
  const auto& splitting = section_->splitting;
  const auto room = (limits::kJobs - begin_) / kept(kMember).size();
  const auto splits_of = [&](int date, int chunk) {
    const auto span = experiment.chunk_span(kept(kDate).position(date), kept(kChunk).position(chunk) + first_chunk_);
    const auto count = split_count(experiment.calendar, span, splitting);
    if (splitting.strict && split_start(experiment.calendar, span, splitting, count + 1) != span.end) {
      diagnostics.error(section_->keys->get("SPLITS")->where,
                        "the splits of {} do not divide each chunk evenly, as SPLITPOLICY: strict demands. Change "
                        "SPLITSIZE, or use flexible.",
                        section_->name);
    }
    return count;
  };
  // Chunks differ in length by less than a tenth, so the first one shows early if the splits will be too many.
  if (splits_of(0, 0) * 9 / 10 * kept(kDate).size() * kept(kChunk).size() > room) too_many_jobs(*section_);
  auto_splits_before_.push_back(0);
  for (int date = 0; date < kept(kDate).size(); ++date) {
    for (int chunk = 0; chunk < kept(kChunk).size(); ++chunk) {
      const auto total = auto_splits_before_.back() + splits_of(date, chunk);
      if (total > room) too_many_jobs(*section_);
      auto_splits_before_.push_back(static_cast<std::uint32_t>(total));
    }
  }
}

Place SectionLayout::place(JobId id) const {
  const int date = last_at_most(kept(kDate).size(), id, [&](int d) { return first_at(d, 0, 0); });
  const auto per_member = cells_before(date + 1, 0) - cells_before(date, 0);
  const std::int64_t in_date = id - first_at(date, 0, 0);
  const auto in_member = in_date % per_member;
  const int chunk = auto_splits_before_.empty() ? static_cast<int>(in_member / std::max(section_->splits, 1))
                                                : last_at_most(kept(kChunk).size(), cells_before(date, 0) + in_member,
                                                               [&](int c) { return cells_before(date, c); });
  auto place = place_at(date, static_cast<int>(in_date / per_member), chunk);
  if (section_->splits != 0)
    place.split += static_cast<int>(cells_before(date, 0) + in_member - cells_before(date, chunk));
  return place;
}

std::optional<JobId> SectionLayout::id_of(const Place& place) const {
  std::array indexes{place.date, place.member, place.chunk - first_chunk_};
  for (const Axis axis : {kDate, kMember, kChunk}) {
    const int position = section_->has_axis.at(axis) ? indexes.at(axis) : 0;
    indexes.at(axis) = kept(axis).kept_before(position);
    if (kept(axis).kept_before(position + 1) == indexes.at(axis)) return std::nullopt;
  }
  const auto [date, member, chunk] = indexes;
  const int split = section_->splits == 0 ? 1 : place.split;
  if (split < 1 || split > cells_before(date, chunk + 1) - cells_before(date, chunk)) return std::nullopt;
  return first_at(date, member, chunk) + static_cast<JobId>(split - 1);
}

}  // namespace stint::graph
