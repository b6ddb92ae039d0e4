#include "engine/journal/journal.hpp"

#include "engine/journal/packing.hpp"
#include "engine/journal/why_not.hpp"
#include "tests/simulation/world.hpp"
#include "tests/unit/catch.hpp"

namespace stint::journal {
namespace {

const Entry kClaimed = Claimed{1, {}, 1};
const Entry kSealed = Sealed{{.attempt = 1}};

std::optional<Wait> wait_after(const std::vector<Entry>& entries, const Control& control = {}) {
  const auto record = fold(entries);
  return why_not(record, retry_state(record, {}), Offer{control});
}

TEST_CASE("each entry leaves the job where the state machine says") {
  const Ended failed{1, {.outcome = Outcome::failed}};
  CHECK(wait_after({}) == Wait::no_order);
  CHECK(wait_after({Ordered{}}) == std::nullopt);
  CHECK(wait_after({Ordered{}}, {.mode = Mode::stopped}) == Wait::stopped);
  CHECK(wait_after({Ordered{}}, {.epoch = 1}) == Wait::outdated_order);
  CHECK(wait_after({Ordered{}, Blocked{}}) == Wait::no_order);
  CHECK(wait_after({Ordered{}, kClaimed}) == Wait::running);
  CHECK(wait_after({Ordered{}, kClaimed, failed}) == Wait::out_of_retries);
  CHECK(wait_after({Ordered{}, kClaimed, failed, Retried{}}) == std::nullopt);
  CHECK(wait_after({Ordered{}, kClaimed, kSealed}) == Wait::sealed);
  CHECK(wait_after({Ordered{}, kClaimed, kSealed, Suspended{}, Ordered{}}) == Wait::suspended);
  CHECK(wait_after({Ordered{}, kClaimed, kSealed, Suspended{}, Reinstated{}}) == Wait::sealed);
  CHECK(wait_after({Ordered{}, kClaimed, kSealed, Reset{}}) == Wait::no_order);
  CHECK(wait_after({Ordered{}, kClaimed, kSealed, Lost{"4"}, Ordered{}}) == Wait::records_lost);
  CHECK(wait_after({Lost{"1"}, Lost{"2"}, kSealed}) == Wait::sealed);
}

TEST_CASE("an attempt that has been stopped can add no result") {
  const auto record = fold(std::vector<Entry>{Ordered{}, kClaimed, Blocked{Ending{}}});
  for (const Entry& late : std::vector<Entry>{Started{1}, Checkpointed{1}, Exited{1}, Ended{1}, kSealed})
    CHECK_FALSE(admits(record, late));
}

TEST_CASE("an ending that was written while the seal was lost does not reopen the attempt") {
  const auto record = fold(std::vector<Entry>{Ordered{}, kClaimed, Exited{1}, kSealed, Revoked{}, Ended{1}});
  CHECK(record.attempt(1).ending->outcome == Outcome::completed);
}

TEST_CASE("every job is found among many segments, also after their indexes are lost") {
  simulation::World world(1, simulation::Broken::nothing, false);
  world.forbid_faults();
  simulation::SimulatedHost host(world);
  const Layout layout{"/run"};
  const Segments segments(host, layout);
  constexpr int kJobs = 1100;
  for (int segment = 1; segment <= 11; ++segment) {
    std::vector<Block> blocks{{"again", Strings(static_cast<std::size_t>(segment), "{}\n")}};
    for (int job = segment - 1; job < kJobs; job += 11) blocks.push_back({std::to_string(job), {"{}\n"}});
    segments.add(segment, blocks);
  }
  CHECK(host.list_folder("/run/packed/index") == Strings{"10", "11", "8"});
  if (GENERATE(true, false)) {
    host.remove_file("/run/packed/index/8");
    CHECK(segments.mend_indexes());
  }
  int found = 0;
  for (int job = 0; job < kJobs + 100; ++job) found += segments.find(std::to_string(job)) ? 1 : 0;
  CHECK(found == kJobs);
  CHECK(segments.find("again").value_or(Block{}).entries.size() == 11);
}

TEST_CASE("only one node has a turn at a batch whose first turn a purge has taken") {
  simulation::World world(1, simulation::Broken::nothing, false);
  world.forbid_faults();
  simulation::SimulatedHost host(world);
  Batches batches(host, {"/run"});
  for (int turn = 1; turn <= 2; ++turn) batches.give_back(batches.take(1, "earlier").value_or(Turn{}), false);
  host.remove_file(batches.file_of({1, 1}));
  CHECK(batches.take(1, "one").value_or(Turn{}).number == 3);
  CHECK_FALSE(batches.take(1, "another"));
}

TEST_CASE("a kill at any point of packing loses nothing") {
  for (int steps = 0;; ++steps) {
    simulation::World world(1, simulation::Broken::nothing, false);
    world.forbid_faults();
    simulation::SimulatedHost host(world);
    Journal journal(host, {"/run"});
    for (const auto& entry : std::vector<Entry>{Ordered{}, kClaimed, kSealed}) REQUIRE(journal.append("A", entry));
    world.write(journal.layout.log("A", 1), "the log");
    int left = steps;
    world.before_removal = [&](const std::string& /*path*/) {
      if (left-- == 0) throw Failure("killed");
    };
    world.before_write = [&](const std::string& path, std::string_view /*content*/) { world.before_removal(path); };
    try {
      pack_records(host, journal, {read_finished(journal, "A").value()}, {});
    } catch (const Failure&) {
      CHECK(left < 0);
    }
    const bool was_killed = std::exchange(left, -1) < 0;
    Journal later(host, {"/run"});
    CHECK(later.seal("A"));
    CHECK(later.log_tail("A", 1, 1) == "the log");
    CHECK(later.append("A", Reset{}));
    CHECK(Journal(host, {"/run"}).read("A").entries == 4);
    if (!was_killed) break;
  }
}

}  // namespace
}  // namespace stint::journal
