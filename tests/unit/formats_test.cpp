#include <catch2/catch.hpp>

#include "engine/records/codec.hpp"
#include "engine/records/lease.hpp"
#include "support/json.hpp"

namespace stint::records {
namespace {

TEMPLATE_TEST_CASE("a record states its format, and a newer one is refused by name", "", Order, Claim, Ending, Snapshot,
                   Checkpoint, Seal, Withdrawal, Verdict, Note, Purged, Consumed, Declaration, FileRecord, Request,
                   Answer, Decisions, LeaseRecord) {
  auto document = Json::parse(encode(TestType{}));
  CHECK_NOTHROW(decode<TestType>(document.dump(), "the/file"));
  document["format"] = document.at("format").template get<int>() + 1;
  CHECK_THROWS_WITH(decode<TestType>(document.dump(), "the/file"),
                    Catch::StartsWith("the/file has format") && Catch::EndsWith("Use a newer stint."));
}

}  // namespace
}  // namespace stint::records
