#pragma once

#include <unordered_map>
#include <vector>

#include "engine/graph/layout.hpp"

namespace stint::graph {

// Turns the dates, members and chunks that a filter names into positions.
class AxisIndex {
 public:
  explicit AxisIndex(const workflow::Experiment& experiment) : experiment_(experiment) {}
  // Sorted and apart. Items such as `natural`, which name no position, add nothing.
  std::vector<Range> positions(const workflow::Selection& selection, Axis axis, workflow::Diagnostics& diagnostics);

 private:
  std::vector<int> named(const std::string& value, Axis axis);

  const workflow::Experiment& experiment_;
  std::unordered_multimap<std::string, int> members_;
};

struct IdRange {
  JobId begin;
  JobId end;
};

// One DEPENDENCIES entry, made ready to answer for each job of its section.
class Selector {
 public:
  Selector(const workflow::Workflow& workflow, const workflow::Section& section, const workflow::Dependency& entry,
           const SectionLayout& parents, AxisIndex& index, workflow::Diagnostics& diagnostics);

  // The short way for most entries, which have no options and lead to the splits of one chunk at most.
  [[nodiscard]] std::optional<IdRange> plain_cell(const Place& child) const;

  // Works out what the entry means for a child, for the methods below. Returns the condition on its edges, if it can
  // have any.
  std::optional<workflow::Condition> aim(const Place& child);
  // Appends the jobs that it selects.
  void select(const Place& child, JobId child_id, std::vector<IdRange>& found) const;
  // About how many those are at most.
  [[nodiscard]] std::int64_t width() const { return width_; }
  // Children with the same key get the same jobs.
  std::vector<std::int64_t> key(const Place& child, JobId child_id);
  // Whether the key that it gave last is this child's too, as it mostly is for the splits of one chunk.
  [[nodiscard]] bool keeps_key() const { return keeps_key_; }

  [[nodiscard]] const workflow::Origin& where() const { return entry_->where; }

 private:
  struct Choice {
    const workflow::Selection* written = nullptr;
    std::vector<Range> positions;
    bool natural = false;
    bool all = false;
    bool none = false;  // It holds nothing else.
  };
  struct Block {
    const workflow::Filter* filter = nullptr;
    Choice children;
    std::array<Choice, workflow::kAxisCount> to;
    std::vector<Block> cases;
  };
  using Choices = std::array<std::vector<const Choice*>, workflow::kAxisCount>;

  static Choice compile(const workflow::Selection& selection, Axis axis, AxisIndex& index,
                        workflow::Diagnostics& diagnostics);
  static Block compile(const workflow::Filter& filter, AxisIndex& index, workflow::Diagnostics& diagnostics);
  [[nodiscard]] bool matches(const Choice& selector, Axis axis, const Place& child) const;
  void evaluate(const Block& block, const Place& child, Choices& choices, workflow::Condition& condition) const;
  [[nodiscard]] std::int64_t measure_width() const;
  [[nodiscard]] bool depends_on_split() const;
  static bool tells_splits_apart(const Block& block);
  std::optional<workflow::Condition> aim_anew(const Place& child);
  bool apply_offset(std::array<int, 3>& position) const;
  void pass_on_axis(Axis axis, int position);
  void add_splits(IdRange cell, const Place& child, std::vector<IdRange>& found) const;
  void add_passing(const Place& child, std::vector<IdRange>& found) const;

  const workflow::Experiment* experiment_;
  const workflow::Section* section_;
  const workflow::Section* parent_;
  const workflow::Dependency* entry_;
  const SectionLayout* layout_;
  Block root_;
  bool is_plain_;
  bool tells_splits_apart_;
  std::optional<Place> aimed_at_;
  std::optional<workflow::Condition> aim_;
  std::int64_t width_ = 0;
  bool keeps_key_ = false;
  // Kept between calls only so that a million jobs allocate nothing.
  Choices choices_;
  std::array<std::vector<Range>, 3> passing_;
  mutable std::vector<Range> splits_;
};

}  // namespace stint::graph
