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
  too_little_time
};
inline constexpr std::string_view kWaitNames[] = {
    "sealed",   "suspended", "running",  "records_lost",   "verdict",       "out_of_retries", "bad_input",
    "question", "stopped",   "no_order", "outdated_order", "outdated_slot", "retry_delay",    "too_little_time"};

// A slot that is about to claim a job.
struct Offer {
  Control control;
  std::string token;
  std::int64_t seconds = 0;
  Time now = 0;
};

// The runner asks with an offer. The daemon asks without, and the planner and `stint why` go by what it is told.
std::optional<Wait> why_not(const JobRecord& record, const RetryState& retries, const std::optional<Offer>& offer = {});

// To follow a job's name: "is running".
std::string_view describe(Wait wait);

}  // namespace stint::journal
