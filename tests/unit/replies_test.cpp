
#include "base/slurm_time.hpp"
#include "slurm_adapter/client.hpp"
#include "tests/unit/catch.hpp"

namespace stint::slurm {
namespace {

Answer answer_to(const std::string& error) { return read_submit_reply({.status = 1, .err = error}).answer; }

TEST_CASE("sbatch's errors are sorted into waiting, fixing and looking") {
  const std::string policy =
      "\nsbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size "
      "and/or time limits)";
  CHECK(answer_to("sbatch: error: QOSMaxSubmitJobPerUserLimit" + policy) == Answer::try_later);
  CHECK(answer_to("sbatch: error: QOSMaxWallDurationPerJobLimit" + policy) == Answer::refused);
  CHECK(answer_to("Unable to contact slurm controller (connect failure)") == Answer::try_later);
  CHECK(answer_to("Socket timed out on send/recv operation") == Answer::unclear);
  CHECK(answer_to("a site's filter says no") == Answer::refused);
  CHECK(read_submit_reply({.status = 137, .timed_out = true}).answer == Answer::unclear);
}

TEST_CASE("the job id is found among a site's chatter, and never guessed") {
  CHECK(read_submit_reply({.out = "Welcome, 3 new messages\n4711;lumi\n"}).id == "4711");
  CHECK(read_submit_reply({.out = "Submitted batch job 12 on cluster x\n"}).id == "12");
  CHECK(read_submit_reply({.out = "queued as number 12\n"}).answer == Answer::unclear);
}

TEST_CASE("an unknown state is no ending, and names may hold the separator") {
  const auto entries =
      parse_queue("banner\n7|SIGNALING|None|a|b c\n8+0|CANCELLED by 1001|None|x\n8+1|CANCELLED|None|x\n");
  REQUIRE(entries.size() == 2);
  CHECK(entries[0].name == "a|b c");
  CHECK_FALSE(has_ended(entries[0].phase));
  CHECK(entries[1].id == "8");
  CHECK(entries[1].phase == Phase::cancelled);
}

TEST_CASE("Slurm's times") {
  CHECK(parse_slurm_time("90") == 5400);
  CHECK(parse_slurm_time("01:30") == 90);
  CHECK(parse_slurm_time("2-0") == 172'800);
  CHECK(parse_slurm_time("1-02:03:04") == 93'784);
  CHECK_FALSE(parse_slurm_time("infinite"));
}

TEST_CASE("a bad node joins those that the user has excluded") {
  const std::string line = GENERATE("#SBATCH --exclude=n[1-3]", "#SBATCH -x 'n[1-3]' # old", "#SBATCH -q a -xn[1-3]");
  slurm::Submission submission{.argv = {"true"}};
  submission.request.components.push_back({.own_lines = {line}});
  submission.avoid = {"n7"};
  CHECK(std::ranges::count(slurm::submit_command(submission).argv, "--exclude=n7,n[1-3]") == 1);
}

TEST_CASE("each task of an array gets its own arguments as text, and what they share is sent once") {
  const Strings own{"plain", "two words", "it's", "$(false) `false` $HOME", "*", "[0]=x", "", "a\nb )"};
  slurm::Submission submission{.log = "<TASK>.log"};
  submission.request.components.emplace_back();
  for (const auto& text : own) submission.tasks.push_back({"printf", "%s|%s", "the shared $one", text});
  const auto script = slurm::submit_command(submission).input;
  CHECK(script.find("shared") == script.rfind("shared"));
  for (std::size_t task = 0; task < own.size(); ++task) {
    const auto result =
        host::run_command({.argv = {"bash", "-c", script}, .set = {"SLURM_ARRAY_TASK_ID=" + std::to_string(task)}});
    CHECK(result.out == "the shared $one|" + own[task]);
  }
}

TEST_CASE("a task of an array asks by its own number, and takes only its own line") {
  struct CannedSlurm : host::LocalHost {
    host::CommandResult run_command(const host::Command& command) override {
      asked = join(command.argv, " ");
      return {.out = "7_0|COMPLETING|None|a\n7_1|RUNNING|None|a\n"};
    }
    std::string asked;
  } canned;
  const auto own = Client(canned).look_up_self("7_1", "7").value_or(OwnJob{.is_forgotten = true});
  CHECK_THAT(canned.asked, Catch::StartsWith("squeue --jobs=7 --local "));
  CHECK_FALSE(own.is_forgotten);
  CHECK(own.phase == Phase::running);
}

TEST_CASE("a job that a sibling cluster has taken is not shown by the line that it left behind") {
  const auto entries = parse_queue("CLUSTER: a\n7|REVOKED|None|x\n7|PENDING|Priority|x\n");
  REQUIRE(entries.size() == 1);
  CHECK(entries[0].phase == Phase::pending);
}

TEST_CASE("only a wait that does not pass by itself has a remedy") {
  for (const char* reason : {"AssocGrpCPUMinutesLimit", "QOSGrpBillingMinutes", "PartitionDown", "PartitionConfig"})
    CHECK_FALSE(remedy_for_wait(reason).empty());
  for (const char* reason : {"AssocGrpCPURunMinutesLimit", "AssocGrpCpuLimit", "Priority", "Resources", "Dependency"})
    CHECK(remedy_for_wait(reason).empty());
}

TEST_CASE("billing counts only where it is not the number of CPUs") {
  CHECK(weighted_billing("N/A|cpu=256,mem=224G,node=1,billing=128") == 128);
  CHECK(weighted_billing("N/A|cpu=256,node=1,billing=256") == 0);
  CHECK(weighted_billing("N/A|") == 0);
}

TEST_CASE("a step counts as cancelled only if srun has told its script nothing") {
  const std::string report = "slurmstepd-n1: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-01T00:00:00 ***\n";
  const std::string killed = "srun: error: n1: task 0: Killed\n";
  CHECK(shows_cancelled_step(report + "writing the restart\n", "7"));
  CHECK(shows_cancelled_step(killed + report, "7"));
  CHECK_FALSE(shows_cancelled_step(report + killed, "7"));
  CHECK_FALSE(shows_cancelled_step(report, "6"));
  CHECK_FALSE(shows_cancelled_step("*** STEP 7.0 of the spin-up\n", "7"));
}

}  // namespace
}  // namespace stint::slurm
