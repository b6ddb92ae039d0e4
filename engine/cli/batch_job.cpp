#include "engine/cli/batch_job.hpp"

#include "base/json.hpp"
#include "base/slurm_time.hpp"
#include "host/machine.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::cli {
namespace {

slurm::Partition partition_named(const std::string& name, slurm::Client& slurm) {
  for (auto& partition : slurm.partitions()) {
    if (name.empty() ? partition.is_default : partition.name == name) return std::move(partition);
  }
  return {};
}

std::int64_t wall_time(const BatchJob& arguments, const slurm::Partition& partition) {
  constexpr std::int64_t kDay = 86400;
  if (arguments.time.empty()) return partition.max_seconds.value_or(kDay);
  const auto seconds = parse_slurm_time(arguments.time);
  if (seconds.value_or(0) <= 0) throw UserError("--time is \"{}\". Write it as 12:00:00.", arguments.time);
  if (partition.max_seconds && seconds > partition.max_seconds)
    throw UserError("--time is {}, but the partition {} allows {}. Leave it out.", arguments.time, partition.name,
                    clock_duration(*partition.max_seconds));
  return seconds.value_or(0);
}

}  // namespace

int BatchJob::submit(const Strings& argv, const std::string& log, std::int64_t cores, bool as_json) const {
  host::LocalHost here;
  slurm::Client slurm(here);
  const auto found =
      partition_named(partition.empty() ? host::environment_value("SBATCH_PARTITION") : partition, slurm);
  slurm::Submission submission{.name = "stint-" + argv.at(1),
                               .request = {.seconds = wall_time(*this, found)},
                               .argv = argv,
                               .log = std::filesystem::absolute(log)};
  auto& resources = submission.request.components.emplace_back(slurm::Component{
      .partition = partition,
      .account = account,
      .tasks = "1",
      .cpus_per_task = std::to_string(found.node_cpus > 0 ? std::min(cores, found.node_cpus) : cores)});
  // Slurm would queue some requests that can never start.
  auto trial = submission;
  trial.log = "/dev/null";
  if (const auto reply = slurm.test(trial); reply.answer == slurm::Answer::refused)
    throw UserError("Slurm refuses the job: {} {}", reply.message, reply.remedy);

  Strings ids;
  while (std::ssize(ids) < slots.value_or(3)) {
    const auto reply = slurm.submit(submission);
    if (reply.answer != slurm::Answer::accepted) {
      const auto reason = fmt::format("{} {}", reply.message, reply.remedy);
      if (ids.empty() && reply.answer == slurm::Answer::refused) throw UserError("Slurm refuses the job: {}", reason);
      if (ids.empty()) throw Failure("the job may not have been submitted: {}", reason);
      fmt::print(stderr, "stint: warning: no more than {} could be queued: {}\n", count_of(std::ssize(ids), "job"),
                 reason);
      break;
    }
    ids.push_back(reply.id);
    // A job runs only if none before it has succeeded, and otherwise Slurm removes it.
    resources.own_lines = {"#SBATCH --dependency=afternotok:" + join(ids, ":"), "#SBATCH --kill-on-invalid-dep=yes"};
  }
  if (as_json) {
    fmt::print("{}", dump_output({{"slurm_ids", ids}, {"log", submission.log.string()}}));
  } else {
    fmt::print("Submitted {}. The log is {}. To stop: scancel {}\n", join(ids, ", "), log,
               join({ids.rbegin(), ids.rend()}, " "));
  }
  return kDone;
}

void BatchJob::add_to(Command& command) {
  command.flag("--submit", is_wanted, "Run as a Slurm job")
      .option("--partition", "NAME", partition, "The job's partition")
      .option("--account", "NAME", account, "The job's account")
      .option("--time", "TIME", time, "The job's wall time (default: the partition's limit, or a day)")
      .number("--slots", slots, 1, "Queue so many jobs, each in case those before it fail (default: 3)");
}

void BatchJob::refuse_options() const {
  if (slots || !(partition + account + time).empty())
    throw UserError("--partition, --account, --time and --slots are for a batch job. Add --submit.");
}

std::string batch_log(std::string_view command) { return fmt::format("stint-{}-{}.log", command, host::random_hex(6)); }

}  // namespace stint::cli
