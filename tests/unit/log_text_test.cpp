#include "base/log_text.hpp"

#include "tests/unit/catch.hpp"

namespace stint::test {
namespace {

TEST_CASE("a log's tail has no escapes, and only the last frame of a progress bar") {
  CHECK(readable_tail("first\n\33[1;31mred\33[0m \33]0;title\a\33(Bplain\33[?25l\r\n10%\r50%\r\33[K100%\r\n", 2) ==
        "red plain\n100%");
  CHECK(readable_tail("cut short \33[", 5) == "cut short ");
}

TEST_CASE("a long line is shortened, and says so") {
  const auto tail = readable_tail("FATAL\n" + std::string(30'000, 'x') + "end\n", 20);
  CHECK(tail == "FATAL\n" + std::string(400, 'x') + " [29403 bytes left out] " + std::string(197, 'x') + "end");
}

}  // namespace
}  // namespace stint::test
