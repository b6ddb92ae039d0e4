
#include "base/json.hpp"
#include "engine/journal/codec.hpp"
#include "engine/journal/entries.hpp"
#include "engine/journal/lease.hpp"
#include "engine/journal/segments.hpp"
#include "tests/unit/catch.hpp"

namespace stint::journal {
namespace {

TEMPLATE_TEST_CASE("a record states its format, and a newer one is refused by name", "", Order, Entry, Control,
                   BlockHead, Snapshot, Note, FileRecord, Request, Answer, Decisions, LeaseRecord) {
  auto document = Json::parse(encode(TestType{}));
  CHECK_NOTHROW(decode<TestType>(document.dump(), "the/file"));
  document["format"] = document.at("format").template get<int>() + 1;
  CHECK_THROWS_WITH(decode<TestType>(document.dump(), "the/file"),
                    Catch::StartsWith("the/file has format") && Catch::EndsWith("Use a newer stint."));
}

TEST_CASE("a record leaves out a blank field, unless its default is another") {
  CHECK(encode(Note{.slot = "s"}) == "{\"format\":2,\"slot\":\"s\"}\n");
  const auto order = decode<Order>(encode(Order{.budget = {.timeouts = 0}, .share = {.tasks = 0}}), "");
  CHECK(order.budget.timeouts == 0);
  CHECK(order.share.tasks == 0);
  const auto stored = [](const Ending& ending) {
    return std::get<Ended>(decode<Entry>(encode<Entry>(Ended{1, ending}), "")).ending;
  };
  const auto ending = stored({.outcome = Outcome::running, .exit_code = 0});
  CHECK(ending.outcome == Outcome::running);
  CHECK(ending.exit_code == 0);
  CHECK_FALSE(stored({}).exit_code);
}

TEST_CASE("a record with a part of the wrong kind is damaged") {
  for (const auto* text : {R"({"format": 1, "budget": 3})", R"({"format": 1, "parents": "A"})"})
    CHECK_THROWS_AS(decode<Order>(text, "the/file"), Unreadable);
}

}  // namespace
}  // namespace stint::journal
