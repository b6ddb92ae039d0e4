#include "engine/runner/slot/patience.hpp"

#include "tests/unit/catch.hpp"

namespace stint::runner {

TEST_CASE("what is surely work has no limit") {
  CHECK(!patience_with({.is_active = true}, 0));
  CHECK(!patience_with({.lists_results = true, .is_active = true}, 0));
  CHECK(!patience_with({.lists_results = true, .has_all_results = true, .holds_result = true, .is_active = true}, 0));
  CHECK(!patience_with({.lists_results = true, .has_all_results = true, .is_active = true, .is_active_and_last = true},
                       0));
}

TEST_CASE("the more a leftover looks like work, the longer it may stay") {
  CHECK(patience_with({}, kHour) == 10 * kSecond);
  CHECK(patience_with({.lists_results = true, .has_all_results = true, .writes = true}, kHour) == 10 * kSecond);
  CHECK(patience_with({.writes = true}, kHour) == 30 * kSecond);
  CHECK(patience_with({.lists_results = true}, kHour) == 120 * kSecond);
  CHECK(patience_with({.lists_results = true, .has_all_results = true, .holds_result = true}, kHour) == 120 * kSecond);
  const Signs sidecar{.lists_results = true, .has_all_results = true, .is_active = true};
  CHECK(patience_with({.is_active = true, .only_overlaps = true}, 0) == 60 * kSecond);
  CHECK(patience_with(sidecar, kSecond) == 60 * kSecond);
  CHECK(patience_with(sidecar, kHour) == 360 * kSecond);
}

TEST_CASE("a leftover that the script has ended itself has not failed") {
  using enum ResultsUse;
  CHECK(!has_failed({.status = 143, .was_signalled = true, .was_started_last = true, .after_script = 5}, unknown));
  CHECK(!has_failed({.status = 137, .after_script = 2 * kSecond}, unknown));
  CHECK(!has_failed({.status = 1, .after_script = kSecond}, done));
  CHECK(!has_failed({.status = 141, .was_signalled = true, .after_script = kHour}, in_use));
  CHECK(!has_failed({.status = 143, .was_signalled = true, .was_started_last = true, .after_script = kSecond}, done));
  CHECK(!has_failed({.status = 137, .after_script = 30 * kSecond, .overlaps = true}, done));
  CHECK(has_failed({.status = 1, .after_script = 30 * kSecond, .overlaps = true}, done));
  CHECK(has_failed({.status = 137, .after_script = 30 * kSecond, .program = "srun"}, done));
  CHECK(has_failed({.status = 137, .after_script = 2 * kSecond}, in_use));
  CHECK(has_failed({.status = 1, .was_started_last = true, .after_script = 5}, unknown));
  CHECK(has_failed({.status = 137, .after_script = 6 * kSecond}, done));
  CHECK(has_failed({.status = 1, .after_script = kSecond}, unknown));
}

}  // namespace stint::runner
