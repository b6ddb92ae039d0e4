#include "engine/journal/retry_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/names.hpp"

namespace stint::journal {
namespace {

struct Allowance {
  Outcome outcome;
  int most;  // In a row, without progress.
  std::string_view remedy;
};

constexpr Allowance kAllowances[] = {
    {Outcome::stalled, 3, "Find where it hangs, or raise RECOVERY.STALL."},
    {Outcome::node_fail, 5, "Ask the site about its nodes."},
    {Outcome::out_of_memory, 2, "Raise MEMORY, or use more nodes."},
    {Outcome::preempted, 20, "Use a QUEUE that is not preempted, or call stint_checkpoint."},
    {Outcome::cancelled, 3, "Find out who or what cancels it."},
    {Outcome::lost, 5, "Its runner was killed each time; the slot's log may say why."}};

constexpr int kMostBadInputs = 4;
// A restart with a time stamp inside looks like progress even when it is none.
constexpr int kMostWithProgress = 50;

Time retry_delay(const Budget& budget, int retry) {
  const double factor = budget.backoff == Backoff::fixed    ? 1
                        : budget.backoff == Backoff::linear ? retry
                                                            : std::pow(10.0, std::min(retry - 1, 6));
  return static_cast<Time>(budget.delay_seconds * factor) * kSecond;
}

std::int64_t grown(const Budget& budget, int timeouts) {
  constexpr double kYear = 365.0 * 86400;
  if (timeouts == 0 || budget.growth <= 1) return budget.seconds;
  const double seconds = std::min(static_cast<double>(budget.seconds) * std::pow(budget.growth, timeouts), kYear);
  const auto in_whole_minutes = static_cast<std::int64_t>(std::ceil(seconds / 60)) * 60;
  return budget.max_seconds > 0 ? std::min(in_whole_minutes, budget.max_seconds) : in_whole_minutes;
}

class Counter {
 public:
  explicit Counter(const Budget& budget, int fail_count = 0) : budget_(budget), state_{.fail_count = fail_count} {}

  void add(const Attempt& attempt, const Ending& ending) {
    state_.next = RetryState::Next::attempt;
    state_.not_before = 0;
    if (!ending.bad_inputs.empty()) return add_bad_input(attempt, ending);
    if (ending.is_question) {
      state_.next = RetryState::Next::wait_for_user;
      state_.cause = ending.detail;
      return;
    }
    if (ending.outcome == Outcome::continued) return reset_retries();
    ++state_.fail_count;
    if (attempt.has_progressed) {
      in_a_row_.clear();
      failures_ = 0;
    }
    if (ending.disk_full) state_.not_before = ending.ended + Time{3} * budget_.heartbeat_seconds * kSecond;
    if (ending.is_free || !ending.remedy.empty()) return;
    if (ending.is_hopeless) return give_up(ending.detail);
    const auto outcome = ending.outcome;
    if (outcome == Outcome::timeout && !attempt.has_progressed) ++timeouts_;
    const bool may_be_the_node =
        outcome != Outcome::timeout && outcome != Outcome::cancelled && outcome != Outcome::preempted;
    if (may_be_the_node && !attempt.claim.nodes.empty() && ++failures_on_[attempt.claim.nodes] == 2)
      state_.bad_nodes.push_back(attempt.claim.nodes);

    if (outcome == Outcome::failed || outcome == Outcome::invalid_output || !budget_.can_roll_back) {
      add_failure(ending);
    } else if (!attempt.has_progressed) {
      add_interruption(outcome, ++in_a_row_[outcome]);
    }
    if (attempt.has_progressed && ++with_progress_ >= kMostWithProgress) {
      give_up(
          fmt::format("{} attempts took checkpoints and did not finish. Check that the script resumes from "
                      "STINT_RESUME, or use shorter chunks.",
                      with_progress_));
    }
  }

  // fail_count survives, since the script is told the number of all failures.
  void reset_retries() { *this = Counter(budget_, state_.fail_count); }

  RetryState finish() {
    state_.seconds = grown(budget_, timeouts_);
    return state_;
  }

 private:
  void give_up(std::string cause) {
    state_.next = RetryState::Next::give_up;
    state_.cause = std::move(cause);
  }

  void add_bad_input(const Attempt& attempt, const Ending& ending) {
    if (!attempt.is_answered) state_.next = RetryState::Next::wait_for_repair;
    if (++bad_inputs_[{ending.bad_inputs[0].job, ending.bad_inputs[0].found.path}] < kMostBadInputs) return;
    give_up(fmt::format(
        "{} was damaged each time that it was made again. Find what changes it, or take it out of the SEAL of {}.",
        ending.bad_inputs[0].found.path, ending.bad_inputs[0].job));
  }

  void add_failure(const Ending& ending) {
    state_.not_before = std::max(state_.not_before, ending.ended + retry_delay(budget_, ++failures_));
    if (budget_.delay_seconds == 0 && !ending.disk_full)
      state_.not_before = 0;  // Another node's clock must not delay it.
    if (failures_ <= budget_.retrials) return;
    const bool is_own = ending.outcome == Outcome::failed || ending.outcome == Outcome::invalid_output;
    give_up(fmt::format("{}, and RETRIALS is {}.{}", ending.detail, budget_.retrials,
                        is_own ? "" : " With a SEAL it would have been rolled back and run again."));
  }

  void add_interruption(Outcome outcome, int count) {
    if (outcome == Outcome::timeout && count >= budget_.timeouts) {
      give_up(
          fmt::format("it reached its wall time {} in a row without progress. Raise WALLCLOCK, use shorter chunks, "
                      "set RECOVERY.WALLCLOCK_GROWTH, or call stint_checkpoint.",
                      count_of(count, "time")));
    }
    for (const auto& allowance : kAllowances) {
      if (allowance.outcome != outcome || count < allowance.most) continue;
      give_up(fmt::format("{} attempts ended as {}. {}", count, kOutcomeNames[index_of(outcome)], allowance.remedy));
    }
  }

  Budget budget_;
  RetryState state_;
  int failures_ = 0;
  int timeouts_ = 0;
  std::map<std::pair<std::string, std::string>, int> bad_inputs_;  // By maker and path.
  int with_progress_ = 0;
  std::map<Outcome, int> in_a_row_;
  std::map<std::string, int> failures_on_;
};

}  // namespace

RetryState retry_state(const JobRecord& history, const Budget& budget) {
  Counter counter(budget);
  for (const auto& attempt : history.since_last_seal()) {
    if (attempt.ending) counter.add(attempt, *attempt.ending);
    if (attempt.has_new_budget) counter.reset_retries();
  }
  auto result = counter.finish();
  if (history.withdrawal) result.not_before = std::max(result.not_before, history.withdrawal->not_before);
  return result;
}

double most_seconds(const Budget& budget) {
  constexpr int kEnoughToGrow = 1000;
  const int timeouts = budget.can_roll_back ? budget.timeouts - 1 : budget.retrials;
  const int growing = std::min(timeouts, kEnoughToGrow);
  double seconds = 0;
  for (int before = 0; before < growing; ++before) seconds += static_cast<double>(grown(budget, before));
  const double longest = 1.0 + timeouts - growing + (budget.can_roll_back ? budget.retrials : 0);
  return seconds + longest * static_cast<double>(grown(budget, growing));
}

std::string describe(Outcome interruption) {
  switch (interruption) {
    case Outcome::timeout: return "it reached its wall time";
    case Outcome::stalled: return "its log and files stood still for longer than RECOVERY.STALL";
    case Outcome::node_fail: return "a node failed";
    case Outcome::out_of_memory: return "it ran out of memory";
    case Outcome::preempted: return "Slurm took its nodes back";
    case Outcome::cancelled: return "its slot was cancelled";
    default: return "its runner ended without a record";
  }
}

Outcome interruption_named(std::string_view name) {
  const auto outcome = enum_named<Outcome>(kOutcomeNames, name).value_or(Outcome::lost);
  return outcome >= Outcome::timeout ? outcome : Outcome::lost;
}

}  // namespace stint::journal
