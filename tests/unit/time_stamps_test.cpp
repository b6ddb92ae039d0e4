#include "engine/report/time_stamps.hpp"

#include "tests/unit/catch.hpp"

namespace stint::report {
namespace {

using namespace std::string_view_literals;

constexpr Time kNow = 1'798'600'000 * kSecond;  // 0x6B34'7540 seconds.

TEST_CASE("a time stamp is told from a result") {
  const auto only_stamps = [](std::string_view one, std::string_view other) {
    return differ_only_in_time_stamps(one, other, kNow);
  };
  CHECK(only_stamps("made 14:03:59 t=280.1", "made 14:04:02 t=280.1"));
  CHECK(only_stamps("at 1798600000.25\n", "at 1798600007.5\n"));
  CHECK(only_stamps("\x1f\x8b\x08\0\x40\x75\x34\x6b rest"sv, "\x1f\x8b\x08\0\x47\x75\x34\x6b rest"sv));
  CHECK_FALSE(only_stamps("made 14:03:59 t=280.1", "made 14:04:02 t=280.2"));
  CHECK_FALSE(only_stamps("step 1234567890", "step 1234567891"));
  CHECK_FALSE(only_stamps("\0\x40\x75\x34\x3f"sv, "\0\x47\x75\x34\x3f"sv));
  CHECK_FALSE(only_stamps("made 14:03:59", "made 14:03:59 and more"));
  CHECK_FALSE(only_stamps("same", "same"));
}

}  // namespace
}  // namespace stint::report
