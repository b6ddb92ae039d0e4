#pragma once

#include <array>
#include <optional>
#include <vector>

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

enum Axis : std::size_t { kDate, kMember, kChunk, kSplit, kAxisCount };

// The state that a parent must reach.
enum class Status : std::uint8_t { completed, skipped, failed, running, ready, submitted, held, queuing };
inline constexpr std::string_view kStatusNames[] = {"completed", "skipped",   "failed", "running",
                                                    "ready",     "submitted", "held",   "queuing"};

// How many of an entry's parents must have completed. Only one of the two is set.
struct Quorum {
  int count = 0;
  int percent = 0;
  bool operator==(const Quorum&) const = default;

  [[nodiscard]] bool is_set() const { return count > 0 || percent > 0; }
  [[nodiscard]] std::int64_t of(std::int64_t parents) const {
    return count > 0 ? count : (parents * percent + 99) / 100;
  }
};

struct Condition {
  Status status = Status::completed;
  bool weak = false;
  int from_step = 0;
  Quorum quorum;
  bool operator==(const Condition&) const = default;
  [[nodiscard]] bool is_plain() const { return *this == Condition{}; }
};

// One comma-separated item of a selector or of a *_TO value.
struct Item {
  enum class Kind { range, all, natural, none, previous, star };
  Kind kind = Kind::range;
  std::string first;  // A single value is a range with equal ends. An open end is empty.
  std::string last;
  int step = 1;  // Also the K of previous-K, and the N of x*\N, which is 0 for a bare star.
  bool is_single = false;
};

struct Selection {
  std::vector<Item> items;
  Origin where;
};

// The options of an entry, or of one selector inside them.
struct Filter {
  struct Case;
  std::array<std::optional<Selection>, kAxisCount> to;
  std::optional<Status> status;
  std::optional<int> from_step;
  bool weak = false;
  Quorum quorum;
  Axis from = kDate;
  std::vector<Case> cases;
};

struct Filter::Case {
  Selection children;
  Filter filter;
};

struct Dependency {
  std::size_t section = 0;
  int offset = 0;
  Filter filter;
  Origin where;
};

// The entries of one section that name a section.
std::vector<Dependency> read_dependencies(const Node& section, const Strings& section_names, Diagnostics& diagnostics);

Selection parse_selection(std::string_view text, Axis axis, const Origin& where, Diagnostics& diagnostics);

}  // namespace stint::workflow
