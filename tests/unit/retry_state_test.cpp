#include "engine/journal/retry_state.hpp"

#include "tests/unit/catch.hpp"

namespace stint::journal {
namespace {

using Next = RetryState::Next;

JobRecord after(const std::vector<Outcome>& outcomes) {
  JobRecord history;
  for (const auto outcome : outcomes) {
    history.attempts.push_back(
        {.number = static_cast<int>(history.attempts.size()) + 1, .ending = Ending{.outcome = outcome}});
  }
  return history;
}

TEST_CASE("failures and timeouts are counted apart") {
  const Budget budget{.retrials = 1, .timeouts = 3, .can_roll_back = true};
  CHECK(retry_state(after({Outcome::timeout, Outcome::failed, Outcome::timeout, Outcome::node_fail}), budget).next ==
        Next::attempt);
  CHECK(retry_state(after({Outcome::failed, Outcome::invalid_output}), budget).next == Next::give_up);
  CHECK(retry_state(after({Outcome::timeout, Outcome::timeout, Outcome::timeout}), budget).next == Next::give_up);
  CHECK(retry_state(after({Outcome::timeout, Outcome::node_fail}), {.retrials = 1}).next == Next::give_up);
}

TEST_CASE("progress starts the count of timeouts again") {
  auto history = after({Outcome::timeout, Outcome::timeout, Outcome::timeout});
  history.attempts[1].has_progressed = true;
  CHECK(retry_state(history, {.timeouts = 2, .can_roll_back = true}).next == Next::attempt);
}

TEST_CASE("the delay before the third retry") {
  const auto delay = [](Backoff backoff) {
    return retry_state(after({Outcome::failed, Outcome::failed, Outcome::failed}),
                       {.retrials = 9, .delay_seconds = 7, .backoff = backoff})
               .not_before /
           kSecond;
  };
  CHECK(delay(Backoff::fixed) == 7);
  CHECK(delay(Backoff::linear) == 21);
  CHECK(delay(Backoff::tenfold) == 700);
}

TEST_CASE("the wall time grows with each timeout, up to the platform's limit") {
  const Budget budget{.timeouts = 9, .can_roll_back = true, .seconds = 3600, .max_seconds = 5400, .growth = 1.25};
  CHECK(retry_state(after({Outcome::timeout}), budget).seconds == 4500);
  CHECK(retry_state(after({Outcome::timeout, Outcome::timeout}), budget).seconds == 5400);
}

TEST_CASE("a retry renews the budget, and the script is still told of every failure") {
  auto history = after({Outcome::failed, Outcome::failed, Outcome::failed});
  history.attempts[1].has_new_budget = true;
  CHECK(retry_state(history, {.retrials = 1}).next == Next::attempt);
  CHECK(retry_state(history, {.retrials = 1}).fail_count == 3);
  CHECK(retry_state(history, {.retrials = 0}).next == Next::give_up);
}

TEST_CASE("the worst case has every timeout, and then every failure at the longest wall time") {
  CHECK(most_seconds({.retrials = 2, .seconds = 600}) == 1800);
  CHECK(most_seconds(
            {.retrials = 1, .timeouts = 3, .can_roll_back = true, .seconds = 600, .max_seconds = 1800, .growth = 2}) ==
        600 + 1200 + 1800 + 1800);
}

}  // namespace
}  // namespace stint::journal
