#include "slurm_adapter/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "slurm_adapter/site.hpp"

namespace stint::slurm {
namespace {

constexpr const char* kQueueFormat = "--format=%i|%T|%r|%j";

std::string after_any(const Strings& ids) { return ids.empty() ? "" : "afterany:" + join(ids, ":"); }

// Slurm sends the whole script to every task of an array, so it lists only the arguments in which they differ.
std::string lines_to_run(std::span<const Strings> tasks) {
  std::string lists;
  std::string exec = "exec";
  for (std::size_t at = 0; at < tasks[0].size(); ++at) {
    if (std::ranges::all_of(tasks, [&](const Strings& argv) { return argv.at(at) == tasks[0][at]; })) {
      exec.append(" ").append(shell_quote(tasks[0][at]));
      continue;
    }
    lists += fmt::format("stint_{}=(", at);
    for (const auto& argv : tasks) lists.append(" ").append(shell_quote(argv.at(at)));
    lists += " )\n";
    exec += fmt::format(R"( "${{stint_{}[${{SLURM_ARRAY_TASK_ID:?}}]}}")", at);
  }
  return lists + exec + "\n";
}

std::string batch_script(const Submission& submission) {
  // With --export=NONE among a user's directives, ranks would otherwise lose what the script exports.
  return fmt::format("#!/bin/bash\n{}export SLURM_EXPORT_ENV=ALL\n{}", directives(submission.request),
                     lines_to_run(submission.tasks.empty() ? std::span(&submission.argv, 1) : submission.tasks));
}

host::Command slurm_command(Strings argv, std::string input = {}) {
  // SBATCH_* beats #SBATCH, SQUEUE_* and SCANCEL_* hide jobs, and an enclosing job's SLURM_* breaks srun.
  return {.argv = std::move(argv),
          .input = std::move(input),
          .drop = {"SBATCH_", "SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SCONTROL_", "SLURM_", "SRUN_CPUS_PER_TASK="},
          .keep = {"SLURM_CONF=", "SLURM_CONF_SERVER=", "SLURM_JWT=", "SLURM_MPI_TYPE="}};
}

host::Command sbatch(const Submission& submission, const std::string& mode) {
  auto log = replace_all(submission.log.string(), "%", "%%");
  if (!submission.tasks.empty()) log.replace(log.rfind(kTaskMark), kTaskMark.size(), "%a");
  Strings argv{"sbatch",
               mode,
               "--no-requeue",
               "--job-name=" + submission.name,
               "--output=" + log,
               "--error=" + log,
               "--open-mode=append",
               "--chdir=" + submission.log.parent_path().string()};
  if (!submission.tasks.empty()) argv.push_back(fmt::format("--array=0-{}", submission.tasks.size() - 1));
  if (!submission.after.empty()) argv.push_back("--dependency=" + after_any(submission.after));
  // This replaces the user's own list, which must stand. One in a file cannot be added to.
  if (const auto own = excluded_by(submission.request); !submission.avoid.empty() && !contains(own, "/"))
    argv.push_back("--exclude=" + join(submission.avoid, ",") + (own.empty() ? "" : "," + own));
  if (!submission.setup.empty()) argv = after_setup(submission.setup, std::move(argv));
  return slurm_command(std::move(argv), batch_script(submission));
}

}  // namespace

Strings after_setup(const std::string& setup, Strings argv) {
  const auto script =
      fmt::format("{{ {}\n}} </dev/null >&2 || {{ echo 'EXPORT failed' >&2; exit 2; }}\nexec \"$@\"", setup);
  argv.insert(argv.begin(), {"bash", "-c", script, "bash"});
  return argv;
}

host::CommandResult Client::run(Strings argv) { return host_.run_command(slurm_command(std::move(argv))); }

host::Command submit_command(const Submission& submission) { return sbatch(submission, "--parsable"); }

SubmitReply Client::submit(const Submission& submission) {
  return read_submit_reply(host_.run_command(submit_command(submission)));
}

SubmitReply Client::test(const Submission& submission) {
  const auto result = host_.run_command(sbatch(submission, "--test-only"));
  if (result.ok()) return {.answer = Answer::accepted};
  if (!contains(result.err, "node configuration is not available")) return read_submit_reply(result);
  // The test says this also while nodes are merely down, and a real job would wait for them.
  Strings sinfo{"sinfo", "--all", "--noheader", "--states=down,drain,fail,maint,no_respond,unknown", "--format=%N"};
  if (const auto& partition = submission.request.components.front().partition; !partition.empty())
    sinfo.push_back("--partition=" + partition);
  if (words(run(sinfo).out).empty()) return read_submit_reply(result);
  return {.answer = Answer::try_later, .message = "the nodes that are up cannot run it, so it may wait for ever"};
}

host::Command queue_command() {
  return slurm_command({"squeue", "--me", "--all", "--array", "--noheader", "--states=all", kQueueFormat});
}

std::optional<std::vector<QueueEntry>> Client::queue() { return queue_in(host_.run_command(queue_command())); }

std::optional<std::vector<QueueEntry>> queue_in(const host::CommandResult& result) {
  if (!result.ok() || contains(result.err, "squeue: error")) return std::nullopt;
  return parse_queue(result.out);
}

std::optional<std::vector<QueueEntry>> Client::look_up(const std::string& ids) {
  return entries_of({"squeue", "--jobs=" + ids, kQueueFormat});
}

// Asked for "12_3", the controller sends every task of the array; asked for a task's own number, it does so only for
// the last. Without --local, squeue first asks about a federation.
std::optional<std::vector<QueueEntry>> Client::look_up_self(const std::string& id, const std::string& number) {
  auto entries = entries_of({"squeue", "--jobs=" + (number.empty() ? id : number), "--local",
                             "--Format=JobArrayID:|,State:|,Reason:|,PreemptTime:"});
  if (!entries) return std::nullopt;
  std::erase_if(*entries, [&](const QueueEntry& entry) { return entry.id != id; });
  for (auto& entry : *entries) {
    // During a partition's GraceTime, Slurm ends the steps and still shows the job as running.
    const auto preempted_at = std::exchange(entry.name, {});
    if (entry.phase == Phase::running && is_digits(preempted_at.substr(0, 1))) entry.phase = Phase::preempted;
  }
  return entries;
}

std::optional<std::vector<QueueEntry>> Client::entries_of(Strings squeue) {
  squeue.insert(squeue.end(), {"--array", "--noheader", "--states=all"});
  const auto result = run(std::move(squeue));
  if (!result.ok() && !contains(result.err, "Invalid job id")) return std::nullopt;
  return parse_queue(result.out);
}

Strings Client::jobs_started_in(const host::Path& folder) {
  Strings ids;
  for (const auto& entry :
       parse_queue(run({"squeue", "--me", "--all", "--array", "--noheader", "--format=%i|%T|%r|%Z"}).out)) {
    if (entry.name.starts_with((folder / "").string())) ids.push_back(entry.id);
  }
  return ids;
}

std::vector<QueueEntry> Client::history(const Strings& ids) {
  return parse_queue(run({"sacct", "--jobs=" + join(ids, ","), "--allocations", "--noheader", "--parsable2",
                          "--format=JobID,State,ExitCode,JobName"})
                         .out);
}

std::vector<Partition> Client::partitions() {
  return parse_partitions(run({"sinfo", "--all", "--noheader", "--format=%P|%l"}).out);
}

std::optional<std::int64_t> Client::largest_array() {
  return parse_integer(parse_config(run({"scontrol", "show", "config"}).out)["MaxArraySize"]);
}

bool Client::cancel_pending(const Strings& ids) {
  // scancel looks at the state and then cancels, and a job can start in between. Putting its start off closes that gap,
  // and unlike a hold it passes by itself if we die here.
  run({"scontrol", "update", "JobId=" + join(ids, ","), "StartTime=now+60"});
  Strings chosen{"--state=PENDING"};
  chosen.insert(chosen.end(), ids.begin(), ids.end());
  return cancel(chosen);
}

bool Client::cancel(const Strings& ids) {
  Strings argv{"scancel"};
  argv.insert(argv.end(), ids.begin(), ids.end());
  const auto result = run(std::move(argv));
  return result.ok() || contains(result.err, "Invalid job id") || contains(result.err, "already complet");
}

bool Client::retie(const std::string& id, const Strings& after) {
  const auto result = run({"scontrol", "update", "JobId=" + id, "Dependency=" + after_any(after)});
  return result.ok() || contains(result.err, "no longer pending") || contains(result.err, "already finished") ||
         contains(result.err, "Invalid job id");
}

}  // namespace stint::slurm
