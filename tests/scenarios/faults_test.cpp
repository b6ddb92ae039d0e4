#include "tests/scenarios/scenario.hpp"

namespace stint::simulation {
namespace {

using daemon::Standing;
using journal::Verb;

void remove_journal(Scenario& run, const std::string& job) {
  std::erase_if(run.world.files, [&](const auto& file) { return contains(file.first, "/" + job + "/"); });
}

TEST_CASE("a rerun of a write-protected folder fails those jobs, and the rest goes on") {
  Scenario run({.members = 2});
  run.until_sealed("m1_2_POST");
  run.world.unwritable = {"/run/work/m1"};
  CHECK_THAT(run.rerun("m1_2_POST").refusal, Catch::Contains("m1_2_POST") && Catch::Contains("Permission denied"));
  CHECK(run.until_end() == Standing::failed);
  CHECK(run.state("m2_2_POST") == "completed");
  run.world.unwritable.clear();
  run.command({Verb::retry, {"m1_2_POST"}});
  run.finish();
}

TEST_CASE("a request that throws is refused, and the next is applied") {
  Scenario run;
  run.pause_in_script("m1_INI");
  run.world.before_write = [](const std::string& path, std::string_view content) {
    if (contains(path, "m1_INI") && contains(content, "blocked"))
      throw Failure("cannot write {}: Permission denied", path);
  };
  CHECK_THAT(run.command({Verb::cancel, {"m1_INI"}}).refusal, Catch::Contains("Permission denied"));
  CHECK(run.command({Verb::hold, {"m1_2_POST"}}).changed == 1);
  run.command({Verb::release, {"m1_2_POST"}});
  run.resume();
  run.finish();
}

TEST_CASE("a damaged entry holds its job alone, and a rerun mends it") {
  Scenario run({.members = 2, .lookahead = 0});
  run.has_second_copy = false;
  run.fail_script("m1_1_SIM", 1);
  run.until([&] { return run.model.jobs.at("m1_1_SIM").record.attempt(1).ending.has_value(); });
  run.kill_daemon();
  run.world.write(run.model.layout.entry("m1_1_SIM", 3), "");
  run.start_daemon();
  CHECK(run.until_end() == Standing::held);
  CHECK(run.state("m2_2_POST") == "completed");
  CHECK_THAT(run.store().job("m1_1_SIM").note, Catch::Contains("3.entry") && Catch::Contains("stint rerun"));
  run.rerun("m1_1_SIM");
  CHECK(run.until_end() == Standing::completed);
}

TEST_CASE("a lost seal comes back from the second copy") {
  Scenario run({.lookahead = 0});
  run.command({Verb::hold, {"m1_2_SIM"}});
  run.until_sealed("m1_1_POST");
  remove_journal(run, "m1_1_SIM");
  run.command({Verb::release, {"m1_2_SIM"}});
  run.finish();
  CHECK(run.starts("m1_1_SIM") == 1);
}

TEST_CASE("with no second copy, a lost seal is asked about, and costs one slot") {
  Scenario run({.lookahead = 0});
  run.has_second_copy = false;
  run.command({Verb::hold, {"m1_2_SIM"}});
  run.until_sealed("m1_1_POST");
  remove_journal(run, "m1_1_SIM");
  const auto submissions = run.cluster.submissions();
  run.command({Verb::release, {"m1_2_SIM"}});
  CHECK(run.until_end() == Standing::held);
  CHECK(run.cluster.submissions() == submissions + 1);
  CHECK_THAT(run.store().job("m1_1_SIM").note, Catch::Contains("stint adopt"));
  CHECK(run.starts("m1_1_SIM") == 1);
}

TEST_CASE("a purge of all records loses no work that was finished, with or without a daemon") {
  const auto jobs_per_segment = GENERATE(1U, 100U);
  const auto has_daemon = GENERATE(true, false);
  Scenario run({.chunks = 3, .lookahead = 3, .jobs_per_segment = jobs_per_segment});
  run.until_sealed("m1_INI");
  if (!has_daemon) run.kill_daemon();
  run.until_sealed("m1_2_SIM");
  run.pause_in_script("m1_3_SIM");
  run.purge_scratch(-1);
  if (!has_daemon) run.lose_database();
  run.resume();
  run.finish();
  for (const auto* job : {"m1_INI", "m1_1_SIM", "m1_2_SIM"}) CHECK(run.starts(job) == 1);
}

TEST_CASE("no job starts while a purge has taken the control record") {
  Scenario run({.lookahead = 3});
  run.pause_in_script("m1_INI");
  run.kill_daemon();
  run.world.files.erase(run.model.layout.control());
  run.resume();
  run.pass(60 * kSecond);
  CHECK(run.model.is_sealed("m1_INI"));
  CHECK(run.starts("m1_1_SIM") == 0);
  run.start_daemon();
  run.finish();
}

TEST_CASE("a suspended seal whose records are damaged comes back from the second copy, and is judged") {
  Scenario run({.shape = Design::Shape::in_place, .chunks = 2, .lookahead = 0});
  run.command({Verb::hold, {"m1_1_POST"}});
  run.until([&] { return run.state("m1_2_POST") == "completed"; });
  run.world.files.erase("/run/work/m1/SIM_1.out");
  run.model.allow_redo("m1_1_SIM");
  run.command({Verb::release, {"m1_1_POST"}});
  run.pause_in_script("m1_1_SIM");
  for (auto& [path, file] : run.world.files) {
    if (path.starts_with(run.model.layout.job("m1_2_SIM").string())) file.content = "damaged";
  }
  run.command({Verb::look, {"m1_2_SIM"}});
  run.resume();
  run.finish();
  CHECK(run.starts("m1_2_SIM") == 2);
  CHECK(run.store().attempts("m1_2_SIM").size() == 2);
}

TEST_CASE("a daemon that has lost its lease does not take its successor's packing for a purge") {
  Scenario run({.jobs_per_segment = 1});
  run.pause_in_script("m1_INI");
  SimulatedHost host(run.world);
  journal::Journal deposed(host, run.model.layout);
  deposed.may_be_packed = [](const std::string& /*job*/) { return false; };
  CHECK(deposed.read("m1_INI").has_open_attempt());
  run.resume();
  run.until([&] { return run.model.is_sealed("m1_INI") && run.count_files("/m1_INI/") == 0; });
  CHECK(deposed.read("m1_INI").seal.has_value());
  CHECK(run.count_files("/m1_INI/") == 0);
}

TEST_CASE("a record of a file's fate does not begin a journal in place of one that is gone") {
  Scenario run;
  run.finish();
  remove_journal(run, "m1_1_SIM");
  SimulatedHost host(run.world);
  const journal::Relocated consumed{.by = "m1_1_POST", .consumed = journal::Consumed{"m1_1_POST", 1, {"out"}}};
  CHECK_THROWS_WITH(journal::Ledger(host, run.model.layout).relocate("m1_1_SIM", consumed), Catch::Contains("gone"));
  CHECK(run.count_files(run.model.layout.job("m1_1_SIM")) == 0);
}

TEST_CASE("a rerun does not hide that a purge has taken the attempts before it") {
  const auto loss_after = [](int known_attempts) {
    const std::vector<journal::Entry> entries{journal::Lost{"gone"}, journal::Reset{.attempts = known_attempts}};
    return journal::fold(entries).loss;
  };
  CHECK(loss_after(1) == "gone");
  CHECK(loss_after(0).empty());
}

TEST_CASE("a backup that lacks later results is refused") {
  Scenario run({.lookahead = 0});
  run.command({Verb::hold, {"m1_2_POST"}});
  run.until([&] { return run.state("m1_2_SIM") == "completed"; });
  run.kill_daemon();
  run.store().roll_back();
  run.store().put_job({"m1_2_SIM", "waiting"});
  run.store().put_fact("completions", "");
  run.store().commit();
  remove_journal(run, "m1_2_SIM");
  run.world.files.erase("/run/work/m1/SIM_2.out");
  run.start_daemon();
  run.run_until([] { return false; });
  CHECK_THAT(run.world.violation, Catch::Contains("older than its campaign") && Catch::Contains("SIM_2.out"));
}

TEST_CASE("a job's older packed seal does not come back when a purge takes the newer one") {
  const std::string taken = GENERATE("index", "");
  Scenario run({.jobs_per_segment = 2});
  run.finish();
  const auto before = run.world.files;
  run.rerun("m1_2_POST");
  run.finish();
  std::erase_if(run.world.files, [&](const auto& file) {
    return file.first.starts_with(run.model.layout.packed().string() + "/" + taken) && !before.contains(file.first);
  });
  run.world.files.insert(before.begin(), before.end());
  std::erase_if(run.world.files, [&](const auto& file) { return contains(file.first, "/jobs/"); });
  SimulatedHost host(run.world);
  if (!taken.empty()) CHECK(journal::Journal(host, run.model.layout).seal("m1_2_POST")->attempt == 2);
  run.rerun("m1_2_POST");
  run.finish();
  CHECK(run.store().attempts("m1_2_POST").size() == 3);
}

TEST_CASE("a job that runs again waits for the dying ranks of the chunk after it") {
  int lingered = 0;
  for (Time delay = 3; delay < 9; ++delay) {  // Each gives the ranks another time to live.
    Scenario run({.shape = Design::Shape::in_place, .chunks = 3});
    run.pause_in_script("m1_3_SIM");
    run.until_sealed("m1_2_POST");
    run.world.force(Fault::script_hangs);
    run.world.force(Fault::ranks_linger);
    run.resume();
    run.pass(delay * kSecond);
    run.rerun("m1_2_SIM");
    run.until([&] { return run.starts("m1_2_SIM") == 2; });
    CHECK(run.model.jobs.at("m1_3_SIM").live_scripts == 0);
    run.finish();
    lingered += run.world.has_had(Fault::ranks_linger) ? 1 : 0;
  }
  CHECK(lingered > 0);
}

TEST_CASE("a purge that goes on while the database is rebuilt reruns nothing") {
  Scenario run({.members = 2});
  run.finish();
  run.lose_database();
  remove_journal(run, "m2_INI");
  run.start_daemon();
  run.pause_before("/m2_INI/");
  remove_journal(run, "m1_INI");
  run.resume();
  run.until_end();
  CHECK(run.starts("m1_INI") == 1);
}

TEST_CASE("a consumed file is not made again for a job from which a purge has kept the record of that") {
  Scenario run({.chunks = 1, .consumes = true, .archives = true});
  run.pause_before_entry("m1_1_STORE", "claimed");
  run.pass(kSecond);
  run.kill_daemon();
  std::erase_if(run.world.files, [](const auto& file) {
    return contains(file.first, "/m1_1_SIM/") && contains(file.second.content, R"("entry":"relocated")");
  });
  run.resume();
  run.pause_before_entry("m1_1_STORE", "ended");
  run.resume();
  run.start_daemon();
  run.finish();
  CHECK(run.starts("m1_1_SIM") == 1);
}

TEST_CASE("packed jobs are rerun, and a new database knows all their attempts") {
  Scenario run({.members = 3, .chunks = 3, .jobs_per_segment = 2});
  run.finish();
  CHECK(run.count_files("/jobs/") == 0);
  run.rerun("m2_2_SIM");
  run.finish();
  CHECK(run.count_files("/jobs/") == 0);
  CHECK(run.count_files("/home/recent/") == 0);
  run.lose_database();
  run.finish();
  CHECK(run.store().attempts("m2_3_POST").size() == 2);
  CHECK(run.store().attempts("m1_3_POST").size() == 1);
}

}  // namespace
}  // namespace stint::simulation
