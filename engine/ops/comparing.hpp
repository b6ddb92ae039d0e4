#pragma once

#include "engine/journal/records.hpp"
#include "engine/ops/open_run.hpp"

namespace stint::ops {

// Where two runs part.
struct Parting {
  enum class Kind { bytes, time_stamp, only_in_first, only_in_second };
  static constexpr std::string_view kKindNames[] = {"bytes", "time_stamp", "only_in_first", "only_in_second"};

  std::string job;
  std::string file;  // Empty if the whole job is sealed in only one.
  Kind kind = Kind::bytes;
};

// Whether two records stand for the same content, by SEAL.FINGERPRINT where both have one.
bool have_same_content(const journal::FileRecord& one, const journal::FileRecord& other);

struct Comparison {
  std::int64_t jobs = 0;  // Those that both have sealed, up to where they part.
  std::int64_t files = 0;
  std::optional<Parting> parting;
};

// Holds the seals of the jobs that both workflows have against each other, parents first.
Comparison compare_runs(OpenRun& first, OpenRun& second);

}  // namespace stint::ops
