#pragma once

#include "engine/journal/entries.hpp"

namespace stint::journal {

// What a job's attempts leave of its budget. The daemon and the runner both go by it, and so never disagree.
struct RetryState {
  enum class Next {
    attempt,
    wait_for_repair,  // It found a bad input, and the daemon has not answered.
    wait_for_user,    // It has ended with a question.
    give_up
  };
  Next next = Next::attempt;
  std::string cause;  // Of giving up, or the question; with the remedy.
  int fail_count = 0;
  Time not_before = 0;
  std::int64_t seconds = 0;  // The wall time that the next attempt needs.
  Strings bad_nodes;         // Where it has failed twice.
};

// For a job that has no seal.
RetryState retry_state(const JobRecord& history, const Budget& budget);

// The wall time of all attempts that failures and timeouts without progress can take.
double most_seconds(const Budget& budget);

// The outcome that goes by a name, or `lost` if that names no way for an attempt to be cut short.
Outcome interruption_named(std::string_view name);
// Such an outcome in words: "it reached its wall time".
std::string describe(Outcome interruption);

}  // namespace stint::journal
