#include "engine/graph/selector.hpp"

#include <algorithm>

#include "base/names.hpp"

namespace stint::graph {

using workflow::Item;
using workflow::kChunk;
using workflow::kDate;
using workflow::kMember;
using workflow::kSplit;

namespace {

int number(const std::string& text, int fallback) {
  return static_cast<int>(std::min<std::int64_t>(parse_integer(text).value_or(fallback), 2'000'000'000));
}

// From first to last inclusive, every step-th, as far as they lie in [0, length).
void add_steps(std::vector<Range>& ranges, std::int64_t first, std::int64_t last, int step, int length) {
  if (first < 0) first += (step - 1 - first) / step * step;
  last = std::min<std::int64_t>(last, length - 1);
  if (step == 1 && first <= last) return ranges.push_back({static_cast<int>(first), static_cast<int>(last) + 1});
  for (auto at = first; at <= last; at += step) ranges.push_back({static_cast<int>(at), static_cast<int>(at) + 1});
}

void unite(std::vector<Range>& ranges) {
  if (ranges.size() < 2) return;
  std::ranges::sort(ranges, {}, &Range::begin);
  std::size_t last = 0;
  for (const auto range : ranges) {
    if (range.begin > ranges[last].end) ranges[++last] = range;
    ranges[last].end = std::max(ranges[last].end, range.end);
  }
  ranges.resize(last + 1);
}

// The splits, from 0, that a number or a range names among `count`.
void add_named_splits(std::vector<Range>& ranges, const Item& item, int count) {
  const auto end = [&](const std::string& text, int open) {
    return text.empty() ? open : is_digits(text) ? number(text, 0) : count;
  };
  add_steps(ranges, end(item.first, 1) - 1, end(item.last, count) - 1, item.step, count);
}

void add_parent_splits(std::vector<Range>& ranges, const Item& item, const Place& child, int count) {
  const std::int64_t own = child.split;
  if (item.kind == Item::Kind::range) return add_named_splits(ranges, item, count);
  if (item.kind == Item::Kind::all || item.kind == Item::Kind::natural) return ranges.push_back({0, count});
  if (child.split == Place::kNone || item.kind == Item::Kind::none) return;
  const auto add = [&](std::int64_t first, std::int64_t last) { add_steps(ranges, first - 1, last - 1, 1, count); };
  if (item.kind == Item::Kind::previous) return add(own - item.step, own - item.step);
  if (item.step == 0) return add(own, own);
  if (child.splits <= count) return add((own - 1) * item.step + 1, own * item.step);
  const auto shared = std::min<std::int64_t>((own + item.step - 1) / item.step, count);
  add(shared, shared);
}

bool is_plain(const workflow::Dependency& entry, const workflow::Section& child, const workflow::Section& parent) {
  const auto& filter = entry.filter;
  const auto narrows = [&](Axis axis) { return child.has_axis.at(axis) || !parent.has_axis.at(axis); };
  return filter.cases.empty() && std::ranges::none_of(filter.to, [](const auto& to) { return to.has_value(); }) &&
         !filter.status && !filter.from_step && !filter.weak && child.frequency == 1 &&
         (&child != &parent || entry.offset < 0) && narrows(kDate) && narrows(kMember) && narrows(kChunk);
}

}  // namespace

std::vector<int> AxisIndex::named(const std::string& value, Axis axis) {
  std::vector<int> found;
  if (axis == kMember) {
    for (std::size_t i = members_.size(); i < experiment_.members.size(); ++i)
      members_.emplace(lower(experiment_.members[i]), i);
    for (auto [match, end] = members_.equal_range(value); match != end; ++match) found.push_back(match->second);
    std::ranges::sort(found);
  } else if (const auto date = parse_date(experiment_.calendar, upper(value))) {
    const bool whole_day = replace_all(value, "-", "").size() <= 8;
    for (std::size_t i = 0; i < experiment_.dates.size(); ++i) {
      auto start = experiment_.dates[i];
      if (whole_day) start.hour = start.minute = 0;
      if (start == *date) found.push_back(static_cast<int>(i));
    }
  }
  return found;
}

std::vector<Range> AxisIndex::positions(const workflow::Selection& selection, Axis axis,
                                        workflow::Diagnostics& diagnostics) {
  const int length = axis_length(experiment_, axis);
  std::vector<Range> ranges;
  for (const auto& item : selection.items) {
    if (item.kind == Item::Kind::all) ranges.push_back({0, length});
    if (item.kind != Item::Kind::range) continue;
    if (axis == kChunk) {
      const int first = experiment_.first_chunk;
      add_steps(
          ranges,
          (is_digits(item.first) || item.first.empty() ? number(item.first, first) : experiment_.last_chunk) - first,
          (is_digits(item.last) ? number(item.last, 0) : experiment_.last_chunk) - first, item.step, length);
      continue;
    }
    const auto first = item.first.empty() ? std::vector{0} : named(item.first, axis);
    const auto last = item.last.empty() ? std::vector{length - 1} : named(item.last, axis);
    if (first.empty() || last.empty()) {
      diagnostics.warn(selection.where, "the experiment has no {} \"{}\", so this selects nothing. Check the spelling.",
                       axis == kDate ? "start date" : "member", first.empty() ? item.first : item.last);
    } else if (item.is_single) {
      for (const int position : first) ranges.push_back({position, position + 1});
    } else {
      add_steps(ranges, first.front(), last.back(), item.step, length);
    }
  }
  unite(ranges);
  return ranges;
}

Selector::Selector(const workflow::Workflow& workflow, const workflow::Section& section,
                   const workflow::Dependency& entry, const SectionLayout& parents, AxisIndex& index,
                   workflow::Diagnostics& diagnostics)
    : experiment_(&workflow.experiment),
      section_(&section),
      parent_(&workflow.sections[entry.section]),
      entry_(&entry),
      layout_(&parents),
      root_(compile(entry.filter, index, diagnostics)),
      is_plain_(is_plain(entry, section, *parent_)),
      tells_splits_apart_(tells_splits_apart(root_)) {}

bool Selector::tells_splits_apart(const Block& block) {
  return std::ranges::any_of(block.cases, [&](const Block& inner) {
    return (block.filter->from == kSplit && !inner.children.all && !inner.children.natural) ||
           tells_splits_apart(inner);
  });
}

Selector::Choice Selector::compile(const workflow::Selection& selection, Axis axis, AxisIndex& index,
                                   workflow::Diagnostics& diagnostics) {
  const auto count = [&](Item::Kind kind) { return std::ranges::count(selection.items, kind, &Item::kind); };
  return {.written = &selection,
          .positions = axis == kSplit ? std::vector<Range>{} : index.positions(selection, axis, diagnostics),
          .natural = count(Item::Kind::natural) > 0,
          .all = count(Item::Kind::all) > 0,
          .none = count(Item::Kind::none) == std::ssize(selection.items)};
}

Selector::Block Selector::compile(const workflow::Filter& filter, AxisIndex& index,
                                  workflow::Diagnostics& diagnostics) {
  Block block{.filter = &filter};
  for (const Axis axis : {kDate, kMember, kChunk, kSplit}) {
    if (const auto& to = filter.to.at(axis)) block.to.at(axis) = compile(*to, axis, index, diagnostics);
  }
  for (const auto& inner : filter.cases) {
    block.cases.push_back(compile(inner.filter, index, diagnostics));
    block.cases.back().children = compile(inner.children, filter.from, index, diagnostics);
  }
  return block;
}

bool Selector::matches(const Choice& selector, Axis axis, const Place& child) const {
  if (selector.all || selector.natural) return true;
  const auto holds = [](const std::vector<Range>& ranges, int position) {
    const auto after = std::ranges::upper_bound(ranges, position, {}, &Range::begin);
    return after != ranges.begin() && position < std::prev(after)->end;
  };
  if (axis != kSplit) {
    const int position = position_on(*experiment_, child, axis);
    return position == Place::kNone || holds(selector.positions, position);
  }
  std::vector<Range> splits;
  for (const auto& item : selector.written->items) {
    if (item.kind == Item::Kind::range && child.split != Place::kNone) add_named_splits(splits, item, child.splits);
  }
  unite(splits);
  return holds(splits, child.split - 1);
}

void Selector::evaluate(const Block& block, const Place& child, Choices& choices,
                        workflow::Condition& condition) const {
  const auto& filter = *block.filter;
  condition = {filter.status.value_or(condition.status), condition.weak || filter.weak,
               filter.from_step.value_or(condition.from_step),
               filter.quorum.is_set() ? filter.quorum : condition.quorum};
  for (auto& axis : choices) axis.clear();
  for (const auto& inner : block.cases) {
    if (!matches(inner.children, filter.from, child)) continue;
    Choices matched;
    evaluate(inner, child, matched, condition);
    for (const Axis axis : {kDate, kMember, kChunk, kSplit})
      std::ranges::copy(matched.at(axis), std::back_inserter(choices.at(axis)));
  }
  for (const Axis axis : {kDate, kMember, kChunk, kSplit}) {
    if (choices.at(axis).empty() && block.to.at(axis).written != nullptr)
      choices.at(axis).push_back(&block.to.at(axis));
  }
}

// False if the offset leads off the axis.
bool Selector::apply_offset(std::array<int, 3>& position) const {
  for (const Axis axis : {kChunk, kMember, kDate}) {
    if (position.at(axis) == Place::kNone || index_of(parent_->running) <= axis) continue;
    const int last = axis_length(*experiment_, axis) - 1;
    const int moved = position.at(axis) + entry_->offset;
    position.at(axis) = std::min(moved, last);
    return moved >= 0 && (moved <= last || axis == kChunk);
  }
  return true;
}

void Selector::pass_on_axis(Axis axis, int position) {
  auto& passing = passing_.at(axis);
  const auto& kept = layout_->kept(axis);
  const auto& choices = choices_.at(axis);
  const bool natural = choices.empty() || std::ranges::any_of(choices, &Choice::natural);
  passing.clear();
  if (!parent_->has_axis.at(axis) || (natural && position == Place::kNone)) return passing.push_back({0, kept.size()});
  if (natural) {
    // With FREQUENCY, a job also waits for the parents at the positions that its section skips just before its own.
    const int frequency = entry_->offset == 0 && axis + 1 == index_of(section_->running) ? section_->frequency : 1;
    passing.push_back({position / frequency * frequency, position + 1});
  }
  for (const auto* choice : choices) passing.insert(passing.end(), choice->positions.begin(), choice->positions.end());
  unite(passing);
  for (auto& range : passing) range = {kept.kept_before(range.begin), kept.kept_before(range.end)};
}

void Selector::add_splits(IdRange cell, const Place& child, std::vector<IdRange>& found) const {
  auto& splits = splits_;
  splits.clear();
  for (const auto* choice : choices_[kSplit]) {
    for (const auto& item : choice->written->items) {
      if (parent_->splits != 0) {
        add_parent_splits(splits, item, child, static_cast<int>(cell.end - cell.begin));
      } else if (item.kind == Item::Kind::star ? child.split != Place::kNone
                                               : item.kind != Item::Kind::previous && item.kind != Item::Kind::none) {
        splits.push_back({0, 1});
      }
    }
  }
  for (const auto range : splits)
    found.push_back({cell.begin + static_cast<JobId>(range.begin), cell.begin + static_cast<JobId>(range.end)});
}

void Selector::add_passing(const Place& child, std::vector<IdRange>& found) const {
  const bool whole_cells = choices_[kSplit].empty();
  const bool whole_members = whole_cells && passing_[kChunk].size() == 1 && passing_[kChunk][0].begin == 0 &&
                             passing_[kChunk][0].end == layout_->kept(kChunk).size();
  const auto add_member = [&](int date, int member) {
    for (const auto chunks : passing_[kChunk]) {
      if (whole_cells)
        found.push_back({layout_->first_at(date, member, chunks.begin), layout_->first_at(date, member, chunks.end)});
      for (int chunk = chunks.begin; !whole_cells && chunk < chunks.end; ++chunk) {
        add_splits({layout_->first_at(date, member, chunk), layout_->first_at(date, member, chunk + 1)}, child, found);
      }
    }
  };
  for (const auto dates : passing_[kDate]) {
    for (int date = dates.begin; date < dates.end; ++date) {
      for (const auto members : passing_[kMember]) {
        if (whole_members)
          found.push_back({layout_->first_at(date, members.begin, 0), layout_->first_at(date, members.end, 0)});
        for (int member = members.begin; !whole_members && member < members.end; ++member) add_member(date, member);
      }
    }
  }
}

std::optional<IdRange> Selector::plain_cell(const Place& child) const {
  if (!is_plain_) return std::nullopt;
  const std::array own{child.date, child.member, position_on(*experiment_, child, kChunk)};
  auto at = own;
  if (entry_->offset != 0 && !apply_offset(at)) return IdRange{};
  if (parent_ == section_ && at == own) return std::nullopt;
  for (const Axis axis : {kDate, kMember, kChunk}) {
    const int position = parent_->has_axis[axis] ? at[axis] : 0;
    at[axis] = layout_->kept(axis).kept_before(position);
    if (layout_->kept(axis).kept_before(position + 1) == at[axis]) return IdRange{};
  }
  return IdRange{layout_->first_at(at[kDate], at[kMember], at[kChunk]),
                 layout_->first_at(at[kDate], at[kMember], at[kChunk] + 1)};
}

std::optional<workflow::Condition> Selector::aim(const Place& child) {
  auto place = child;
  if (!tells_splits_apart_) place.split = 0;
  if (std::exchange(aimed_at_, place) != place) aim_ = aim_anew(child);
  return aim_;
}

std::optional<workflow::Condition> Selector::aim_anew(const Place& child) {
  workflow::Condition condition;
  std::array position{child.date, child.member, position_on(*experiment_, child, kChunk)};
  if (entry_->offset != 0 && !apply_offset(position)) return std::nullopt;
  evaluate(root_, child, choices_, condition);

  // `none` cuts the link only where nothing else is written.
  std::size_t nones = 0;
  for (auto& axis : choices_) nones += std::erase_if(axis, [](const Choice* choice) { return choice->none; });
  if (nones > 0 && std::ranges::all_of(choices_, [](const auto& axis) { return axis.empty(); })) return std::nullopt;

  for (const Axis axis : {kDate, kMember, kChunk}) pass_on_axis(axis, position.at(axis));
  width_ = measure_width();
  keeps_key_ = false;
  return condition;
}

std::int64_t Selector::measure_width() const {
  constexpr std::int64_t kAutoGuess = 100;
  std::int64_t count = parent_->splits == workflow::Section::kAutoSplits ? kAutoGuess : std::max(parent_->splits, 1);
  if (!choices_[kSplit].empty() && depends_on_split()) count = 1;
  for (const auto& passing : passing_) {
    std::int64_t positions = 0;
    for (const auto range : passing) positions += range.end - range.begin;
    count *= positions;
  }
  return count;
}

bool Selector::depends_on_split() const {
  return std::ranges::any_of(choices_[kSplit], [](const Choice* choice) {
    return std::ranges::any_of(choice->written->items, [](const Item& item) {
      return item.kind == Item::Kind::previous || item.kind == Item::Kind::star;
    });
  });
}

std::vector<std::int64_t> Selector::key(const Place& child, JobId child_id) {
  std::vector<std::int64_t> key;
  bool passes_itself = parent_ == section_;
  for (const Axis axis : {kDate, kMember, kChunk}) {
    const int own = layout_->kept(axis).kept_before(std::max(position_on(*experiment_, child, axis), 0));
    bool passes = false;
    for (const auto range : passing_.at(axis)) {
      key.insert(key.end(), {range.begin, range.end});
      passes = passes || (range.begin <= own && own < range.end);
    }
    key.push_back(-1);
    passes_itself = passes_itself && passes;
  }
  for (const auto* choice : choices_[kSplit]) key.push_back(reinterpret_cast<std::intptr_t>(choice));
  if (depends_on_split()) key.insert(key.end(), {-1, child.split, child.splits});
  if (passes_itself) key.insert(key.end(), {-2, child_id});
  keeps_key_ = !depends_on_split() && !passes_itself;
  return key;
}

void Selector::select(const Place& child, JobId child_id, std::vector<IdRange>& found) const {
  const auto first_new = found.size();
  add_passing(child, found);
  if (parent_ != section_) return;

  // A job is not its own parent; nor, unless SPLITS_TO says so, are its fellow splits.
  const bool whole_cell = std::ranges::all_of(choices_[kSplit], &Choice::natural) && child.split != Place::kNone;
  const JobId own_begin = whole_cell ? child_id - static_cast<JobId>(child.split - 1) : child_id;
  const JobId own_end = own_begin + static_cast<JobId>(whole_cell ? child.splits : 1);
  for (std::size_t i = first_new, count = found.size(); i < count; ++i) {
    const auto range = found[i];
    if (range.end <= own_begin || range.begin >= own_end) continue;
    found[i].end = std::max(range.begin, own_begin);
    if (range.end > own_end) found.push_back({own_end, range.end});
  }
}

}  // namespace stint::graph
