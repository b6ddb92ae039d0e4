#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"

// Tells work that a script has left in the background from a helper, such as a monitor, that never ends by itself.
// docs/language.md has the same rules in words.
namespace stint::runner {

// What one look has shown of the processes that a script has left. One that the script started as it ended is "last":
// it had nothing to help.
struct Signs {
  bool lists_results = false;
  bool has_all_results = false;
  bool holds_result = false;  // One has a listed file open for writing.
  bool writes = false;        // One has any other file open so, but the log, or has written since the script's end.
  bool is_active = false;     // One computes, moves data, or runs a step, whose ranks are out of sight.
  bool is_active_and_last = false;
  bool only_overlaps = false;  // The active ones are steps with --overlap, as monitors are.
};

// How long leftover processes may go on without changing a listed file. Nothing, for no limit, if they are surely at
// work.
std::optional<Time> patience_with(const Signs& signs, Time script_duration);

// A leftover process that has ended.
struct Leftover {
  int status = 0;  // As a shell gives it.
  bool was_signalled = false;
  bool was_started_last = false;
  Time after_script = 0;
  std::string program;
  bool overlaps = false;  // It was a step with --overlap.
};

// The time in which the script's end, or its EXIT trap, takes other processes along.
inline constexpr Time kMoment = kSecond / 4;

// What has become of the listed files since the script's end.
enum class ResultsUse { unknown, in_use, done };

bool has_failed(const Leftover& leftover, ResultsUse use);

}  // namespace stint::runner
