#include "tests/scenarios/scenario.hpp"

namespace stint::simulation {
namespace {

using journal::Verb;

TEST_CASE("a rerun wins against whichever entry the runner is about to write") {
  const auto* kind = GENERATE("claimed", "started", "exited", "sealed");
  Scenario run;
  run.pause_before_entry("m1_1_SIM", kind);
  run.rerun("m1_1_SIM");
  run.resume();
  run.finish();
  CHECK(run.model.jobs.at("m1_1_SIM").seals == 1);
}

TEST_CASE("a rerun within a heartbeat of the script's end is not lost") {
  Scenario run;
  run.pause_in_script("m1_1_SIM");
  CHECK(run.rerun("m1_1_SIM").changed == 1);
  run.resume();
  run.finish();
  CHECK(run.starts("m1_1_SIM") == 2);
}

TEST_CASE("a seal that lands while the daemon is about to stop the job is rerun too") {
  Scenario run;
  run.pause_in_script("m1_1_SIM");
  run.world.before_write = [&](const std::string& path, std::string_view content) {
    if (!contains(path, "m1_1_SIM") || !contains(content, "blocked")) return;
    for (run.resume(); !run.model.is_sealed("m1_1_SIM");) run.world.timeline.sleep(100);
  };
  run.rerun("m1_1_SIM");
  run.finish();
  CHECK(run.model.jobs.at("m1_1_SIM").seals == 2);
}

TEST_CASE("a job that is held or stopped as its slot claims it does not start") {
  const auto request = GENERATE(journal::Request{Verb::hold, {"m1_2_SIM"}}, journal::Request{Verb::stop});
  Scenario run;
  run.pause_before_entry("m1_2_SIM", "claimed");
  run.command(request);
  run.resume();
  run.pass(120 * kSecond);
  CHECK(run.starts("m1_2_SIM") == 0);
}

TEST_CASE("a running attempt keeps the order that it claimed through a reload") {
  Scenario run({.chunks = 1, .archives = true});
  run.pause_in_script("m1_1_STORE");
  run.command({.verb = Verb::reload, .frozen = "1"});
  REQUIRE(run.model.jobs.at("m1_1_STORE").record.order->epoch == 1);
  run.resume();
  run.finish();
  CHECK(run.world.find("/tape/0/m1/POST_1.out") != nullptr);
  CHECK(run.world.find("/tape/1/m1/POST_1.out") == nullptr);
}

TEST_CASE("a reload replaces the project's files only if it is not refused") {
  const auto is_refused = GENERATE(true, false);
  Scenario run;
  run.world.write("/run/proj/model.sh", "old");
  run.world.write("/run/reloading/model.sh", "new");
  run.pause_in_script("m1_1_SIM");
  const auto answer = run.command({.verb = Verb::reload,
                                   .frozen = "1",
                                   .removed = is_refused ? Strings{"m1_1_SIM"} : Strings{},
                                   .staged = "/run/reloading",
                                   .project_dir = "/run/proj",
                                   .project_files = {"model.sh"}});
  CHECK(answer.refusal.empty() != is_refused);
  CHECK(run.world.find("/run/proj/model.sh")->content == (is_refused ? "old" : "new"));
  run.resume();
  run.finish();
}

TEST_CASE("a stop whose request outlives a crash does not undo the run after it") {
  Scenario run;
  run.until_sealed("m1_INI");
  run.world.timeline.start([&] { run.user.send({Verb::stop}); });
  run.pause_before("/answers/");
  run.kill_daemon();
  run.lose_database();
  run.user.wants_to_resume = true;
  run.finish();
}

TEST_CASE("a runner that sleeps through the packing of its job cannot claim it again") {
  Scenario run({.jobs_per_segment = 1});
  run.pause_before_entry("m1_1_SIM", "claimed");
  run.cluster.cut_off_running_jobs();
  run.until([&] { return run.end && run.count_files("/jobs/") == 0; });
  run.resume();
  run.finish();
  CHECK(run.starts("m1_1_SIM") == 1);
  CHECK(run.count_files("/jobs/") == 0);
}

}  // namespace
}  // namespace stint::simulation
