#pragma once

#include "engine/journal/retry_state.hpp"

namespace stint::journal {

// Why no attempt of a job may begin. The names are stored in the database.
enum class Wait {
  sealed,
  suspended,  // Its seal may come back.
  running,
  records_lost,
  verdict,
  out_of_retries,
  bad_input,  // The daemon has yet to answer.
  question,   // The user has yet to answer.
  // The rest concern one slot at one time.
  stopped,
  no_order,
  outdated_order,
  outdated_slot,
  retry_delay,
  too_little_time,
  // The daemon derives these from other jobs, or from the world.
  not_needed,  // UNTIL has ended its chain.
  left_out,    // Its member has failed, and a QUORUM goes on without it.
  awaited
};
inline constexpr std::string_view kWaitNames[] = {
    "sealed",      "suspended",       "running",    "records_lost", "verdict",        "out_of_retries",
    "bad_input",   "question",        "stopped",    "no_order",     "outdated_order", "outdated_slot",
    "retry_delay", "too_little_time", "not_needed", "left_out",     "awaited"};

// A slot that is about to claim a job.
struct Offer {
  Control control;
  std::string token;
  std::int64_t seconds = 0;
  Time now = 0;
};

// The runner asks with an offer. The daemon asks without, and the planner and `stint why` go by what it is told.
std::optional<Wait> why_not(const JobRecord& record, const RetryState& retries, const std::optional<Offer>& offer = {});

// Whether a parent with this seal has met the criterion that makes the job needless.
inline bool ends_chain_before(const Seal& parent, const Order& job) {
  return !parent.decided.until.empty() && job.is_per_chunk && job.chunk > parent.decided.chunk && !job.outlives_until;
}

// To follow a job's name: "is running".
std::string_view describe(Wait wait);

}  // namespace stint::journal
