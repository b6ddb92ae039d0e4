// What only a campaign asks of an archive. The commands are tested in tests/system.

#include "host/machine.hpp"
#include "tests/unit/catch.hpp"
#include "transfer/archive.hpp"
#include "transfer/folder.hpp"
#include "transfer/inventory.hpp"
#include "transfer/journal.hpp"
#include "transfer/restore.hpp"

namespace stint::transfer {
namespace {

namespace fs = std::filesystem;

struct Folders {
  host::TemporaryFolder top;
  host::Path from = top.path() / "from";
  host::Path to = top.path() / "to";
  ArchiveRequest request{.from = from, .to = to, .purge = true};

  void write(const std::string& name, const std::string& text) const {
    host::write_file(from / name, text, host::Durability::cached);
  }
  void seal(const std::string& name, const std::string& text) {
    write(name, text);
    request.seals[name] = sha256_of_text(text);
  }
  [[nodiscard]] Strings differing() const {
    try {
      archive(request);
    } catch (const SourceDiffers& error) {
      return error.names;
    }
    return {};
  }
};

TEST_CASE_METHOD(Folders, "a file that is not what its seal says is neither archived nor purged") {
  request.bundle_bytes = GENERATE(0, 1 << 20);
  seal("good", "1");
  seal("rotten", "2");
  write("rotten", "3");
  CHECK(differing() == Strings{"rotten"});
  CHECK(fs::exists(from / "good"));
  restore({.archive = to, .into = top.path() / "back"});
  CHECK(host::list_folder(top.path() / "back") == Strings{"good"});
}

TEST_CASE_METHOD(Folders, "an earlier proof does not excuse a file from its seal") {
  request.purge = false;
  write("a", "1");
  archive(request);
  request.seals["a"] = sha256_of_text("2");
  CHECK(differing() == Strings{"a"});
}

TEST_CASE_METHOD(Folders, "only the named files are taken, and one that was purged counts as archived") {
  request.bundle_bytes = GENERATE(0, 1 << 20);
  seal("m/out", "1");
  write("m/other", "2");
  request.only = {"m/out"};
  CHECK(archive(request).purged == 1);
  CHECK(host::list_folder(from / "m") == Strings{"other"});
  CHECK(differing().empty());

  request.seals["m/out"] = sha256_of_text("another version");
  CHECK(differing() == Strings{"m/out"});
  request.only = {"m/never"};
  CHECK_THROWS_WITH(archive(request), Catch::Contains("m/never changed or vanished"));
  request.only = {"../to/m/out"};
  CHECK_THROWS_AS(archive(request), UserError);
  fs::create_directory_symlink("m", from / "link");
  request.only = {"link/other"};
  CHECK_THROWS_AS(archive(request), UserError);
}

TEST_CASE_METHOD(Folders, "the caller chooses what is purged, and hears of it first") {
  for (const auto* name : {"out", "restart", "running/file"}) write(name, name);
  fs::create_directory(from / "empty");
  request.exclude = {"running"};
  request.may_purge = [](const std::string& name) { return name == "out"; };
  request.before_purge = [](const Manifest&) { throw Failure("cannot record it"); };
  CHECK_THROWS_WITH(archive(request), "cannot record it");

  Manifest told;
  request.before_purge = [&](const Manifest& files) {
    if (fs::exists(from / "out")) told = files;
  };
  CHECK(archive(request).files == 2);
  CHECK(told == Manifest{{"out", sha256_of_text("out")}});
  CHECK(host::list_folder(from) == Strings{"empty", "restart", "running"});
}

TEST_CASE_METHOD(Folders, "each version of a file can be restored by its hash") {
  request.bundle_bytes = GENERATE(0, 1 << 20);
  const Strings versions{"first", "second", "third"};
  for (const auto& version : versions) {
    write("m/restart", version);
    archive(request);
  }
  for (const auto& version : versions) {
    CHECK(restore({.archive = to, .into = from, .exact = {{"m/restart", sha256_of_text(version)}}}).files == 1);
    CHECK(host::read_file(from / "m/restart") == version);
  }
  CHECK_THROWS_WITH(restore({.archive = to, .into = from, .exact = {{"m/restart", sha256_of_text("none")}}}),
                    Catch::Contains("does not list m/restart"));
}

TEST_CASE_METHOD(Folders, "a long journal is merged, and keeps every proof") {
  const auto folder = open_folder(to);
  Inventory inventory;
  for (int i = 0; i < 510; ++i) inventory.add(std::to_string(i), {.kind = Kind::file, .size = i});
  inventory.sort();
  Journal journal(*folder, "key", inventory);
  for (auto& entry : inventory.entries()) {
    entry.state = State::proven;
    journal.add({&entry});
    entry.state = State::pending;
  }
  CHECK(names_in(*folder, ".stint/journal-key").size() == 11);
  Journal(*folder, "key", inventory).load(Journal::Trust::unfinished_runs);
  CHECK(inventory.select([](const Entry& entry) { return entry.state == State::journaled; }).size() == 510);
}

TEST_CASE("the largest parcels go first, and small files travel together") {
  Inventory inventory;
  for (const std::int64_t gib : {1, 1, 1, 1, 12, 8})
    inventory.add(std::to_string(inventory.entries().size()), {.kind = Kind::file, .size = gib << 30U});
  std::vector<std::int64_t> sizes;
  for (const auto& parcel : balance(inventory.select([](const Entry&) { return true; }), 2))
    sizes.push_back(bytes_of(parcel) >> 30U);
  CHECK(sizes == std::vector<std::int64_t>{12, 8, 4});
}

TEST_CASE("sizes, locations and patterns are read as people write them") {
  CHECK(parse_size("500M") == 500 << 20);
  CHECK(parse_size("1.5 KiB") == 1536);
  for (const auto* text : {"", "M", "-1", "1X", "1.2.3", "99999P"}) CHECK_FALSE(parse_size(text));
  CHECK(progress_text({"copying", 1536, 4096, 1024, 2}) == "copying: 1.5 KiB of 4.0 KiB, 1.0 KiB/s, 2 s left");

  CHECK(parse_location("me@tape:/a:b").host == "me@tape");
  CHECK(parse_location("[::1]:a").path == "a");
  CHECK(parse_location("./a:b").host.empty());
  for (const auto* text : {"", "tape:", "-v:a", "a b:c", "tape::module"})
    CHECK_THROWS_AS(parse_location(text), UserError);

  CHECK(matches_any("a/logs/b", {"logs"}));
  CHECK(matches_any("logs/b", {"./logs/"}));
  CHECK_FALSE(matches_any("a/logs/b", {"/logs"}));
  CHECK_FALSE(matches_any("a/b/c.nc", {"a/*.nc"}));
}

}  // namespace
}  // namespace stint::transfer
