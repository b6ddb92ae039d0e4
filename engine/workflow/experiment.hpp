#pragma once

#include <vector>

#include "engine/workflow/calendar.hpp"
#include "engine/workflow/syntax/member_table.hpp"

namespace stint::workflow {

inline constexpr std::string_view kUnitNames[] = {"hour", "day", "month", "year"};

struct Span {
  Date start;
  Date end;  // Exclusive.
};

// The axes that jobs are spread over.
struct Experiment {
  Calendar calendar = Calendar::gregorian;
  std::vector<Date> dates;
  Strings date_names;
  int date_digits = 8;
  Strings members;
  std::vector<bool> is_left_out;  // For each member, if RUN_ONLY_MEMBERS is set.
  MemberTable table;
  int first_chunk = 1;
  int last_chunk = 0;
  std::optional<Unit> chunk_unit;
  int chunk_size = 1;

  [[nodiscard]] int chunk_count() const { return std::max(0, last_chunk - first_chunk + 1); }
  // Needs a chunk unit.
  [[nodiscard]] Span chunk_span(int date, int chunk) const;
};

Experiment read_experiment(const Source& source, Diagnostics& diagnostics);

// "a q[08-10 x]" gives a, q08, q09, q10 and qx. Throws Fatal for a malformed or oversized list.
Strings expand_list(std::string_view text, const Origin& where);

// How a section cuts its chunks.
struct Splitting {
  Unit unit = Unit::hour;
  int size = 1;
  bool strict = false;
};

// The number of splits that cover a chunk, rounded up.
std::int64_t split_count(Calendar calendar, const Span& chunk, const Splitting& splitting);
// Where split `split` starts; one past the last may lie beyond the chunk.
Date split_start(Calendar calendar, const Span& chunk, const Splitting& splitting, std::int64_t split);

}  // namespace stint::workflow
