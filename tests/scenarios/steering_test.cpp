#include "tests/scenarios/scenario.hpp"

namespace stint::simulation {
namespace {

using journal::Verb;
using Shape = Design::Shape;

// The jobs whose scripts did not start exactly once.
std::map<std::string, int> repeated(const Scenario& run) {
  std::map<std::string, int> starts;
  for (const auto& [name, job] : run.model.jobs) {
    if (job.starts != 1) starts[name] = job.starts;
  }
  return starts;
}

// Runs all but the last chunk, whose SIM has yet to check its inputs.
void run_up_to(Scenario& run, int last_chunk) {
  run.command({Verb::hold, {fmt::format("m1_{}_SIM", last_chunk)}});
  for (int chunk = 1; chunk < last_chunk; ++chunk) run.until_sealed(fmt::format("m1_{}_POST", chunk));
  run.model.allow_redo("m1_INI");
}

TEST_CASE("a rerun stops a descendant that is overwriting its restart") {
  Scenario run({.shape = Shape::in_place, .chunks = 3});
  run.pause_before_entry("m1_3_SIM", "exited");
  run.until_sealed("m1_2_POST");
  run.rerun("m1_2_SIM");
  run.resume();
  run.finish();
  CHECK(repeated(run) == std::map<std::string, int>{{"m1_2_SIM", 2}, {"m1_2_POST", 2}, {"m1_3_SIM", 2}});
}

TEST_CASE("a job that ran through a stop is recovered without a daemon") {
  Scenario run;
  run.pause_in_script("m1_1_SIM");
  run.command({Verb::stop});
  run.until([&] { return run.end == daemon::Standing::stopped; });
  run.user.wants_to_resume = true;
  run.start_daemon();
  run.until([&] { return !run.user.wants_to_resume; });
  run.pass(3 * kSecond);
  run.kill_daemon();
  run.cluster.time_out_running_jobs();
  run.resume();
  run.until_sealed("m1_1_SIM");
  CHECK(run.starts("m1_1_SIM") == 2);
}

TEST_CASE("a stop holds slots that a rebuilt database does not know, and that Slurm does not cancel") {
  Scenario run;
  run.pause_in_script("m1_1_SIM");
  run.kill_daemon();
  run.lose_database();
  run.cluster.ignores_scancel = true;
  run.start_daemon();
  run.command({Verb::stop});
  run.resume();
  run.pass(120 * kSecond);
  CHECK(run.model.is_sealed("m1_1_SIM"));
  CHECK(run.starts("m1_1_POST") + run.starts("m1_2_SIM") == 0);
}

TEST_CASE("several harmed restarts are walked back to the newest sound one") {
  Scenario run({.chunks = 5});
  run_up_to(run, 5);
  run.world.files.erase("/run/work/m1/SIM_4.rst");
  run.world.files.at("/run/work/m1/SIM_3.rst").content[0] = '!';
  run.world.files.erase("/run/work/m1/SIM_2.rst");
  run.command({Verb::release, {"m1_5_SIM"}});
  run.finish();
  CHECK(repeated(run) == std::map<std::string, int>{{"m1_2_SIM", 2}, {"m1_3_SIM", 2}, {"m1_4_SIM", 2}});
}

TEST_CASE("descendants run again if a job that is redone gives other bytes") {
  Scenario run({.chunks = 3});
  run_up_to(run, 3);
  run.model.edit("m1_2_SIM");
  run.world.files.erase("/run/work/m1/SIM_2.rst");
  run.command({Verb::release, {"m1_3_SIM"}});
  run.finish();
  CHECK(repeated(run) == std::map<std::string, int>{{"m1_2_SIM", 2}, {"m1_2_POST", 2}});
}

TEST_CASE("a restart that was overwritten in place comes back from its copy, or else from the chunk before") {
  const auto has_copy = GENERATE(true, false);
  Scenario run({.shape = Shape::in_place, .chunks = 3});
  run.model.allow_redo("m1_INI");
  run.model.on_script = [&](const std::string& job) -> std::optional<int> {
    if (job != "m1_3_SIM" || run.starts(job) > 1) return std::nullopt;
    run.world.write("/run/work/m1/state.rst", "junk");
    if (!has_copy)
      std::erase_if(run.world.files, [](const auto& file) {
        return file.first.starts_with("/run/kept/") && contains(file.first, "m1_3_SIM");
      });
    return 1;
  };
  run.finish();
  CHECK(run.starts("m1_3_SIM") == 2);
  CHECK(run.starts("m1_2_SIM") == (has_copy ? 1 : 2));
  CHECK(run.count_files("/kept/") == 2);
}

TEST_CASE("CONCURRENT holds though a cancelled slot releases the one behind it") {
  Scenario run({.members = 3, .chunks = 1, .concurrent = 1});
  bool may_end = false;
  run.model.on_script = [&](const std::string& job) -> std::optional<int> {
    while (job.ends_with("POST") && !may_end) run.world.timeline.sleep(100);
    return std::nullopt;
  };
  for (const auto* job : {"m1_1_SIM", "m2_1_SIM", "m3_1_SIM"}) run.until_sealed(job);
  run.pass(5 * kSecond);
  run.kill_daemon();
  run.cluster.cancel_next_slot_of("POST");
  run.pass(20 * kSecond);
  CHECK(run.starts("m1_1_POST") + run.starts("m2_1_POST") + run.starts("m3_1_POST") == 1);
  CHECK(run.count_files("/inbox/") == 1);  // The slot that was released has left.
  may_end = true;
  run.finish();
}

}  // namespace
}  // namespace stint::simulation
