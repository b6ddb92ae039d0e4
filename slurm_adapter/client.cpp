#include "slurm_adapter/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/slurm_time.hpp"
#include "slurm_adapter/site.hpp"
#include "slurm_adapter/variables.hpp"

namespace stint::slurm {
namespace {

constexpr const char* kQueueFormat = "--format=%i|%T|%r|%j|%k";

// In the comment of a job that has been renamed, as on its sbatch line, this comes before its first name.
constexpr std::string_view kFirstName = "--job-name=";

// Gives renamed jobs their submitted names back. Each `name` comes as "NAME|COMMENT", plus "_5" for a task of an array.
std::vector<QueueEntry> as_submitted(std::vector<QueueEntry> entries) {
  for (auto& entry : entries) {
    const auto bar = entry.name.find('|');
    if (bar == std::string::npos) continue;
    const auto task = entry.id.substr(std::min(entry.id.find('_'), entry.id.size()));
    entry.name.resize(entry.name.size() - task.size());
    const auto mark = entry.name.rfind(kFirstName);
    if (mark != std::string::npos && mark > bar) entry.name.erase(0, mark + kFirstName.size());
    entry.name.resize(std::min(entry.name.find_first_of("| "), entry.name.size()));
    entry.name += task;
  }
  return entries;
}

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
  std::string exports;
  for (const auto& variable : submission.variables) exports += " " + shell_quote(variable);
  return fmt::format("#!/bin/bash\n{}export SLURM_EXPORT_ENV=ALL{}\n{}", directives(submission.request), exports,
                     lines_to_run(submission.tasks.empty() ? std::span(&submission.argv, 1) : submission.tasks));
}

host::Command slurm_command(Strings argv, const std::string& cluster) {
  if (!cluster.empty()) argv.insert(argv.begin() + 1, "--clusters=" + cluster);
  // SQUEUE_* and SCANCEL_* hide jobs, and an enclosing job's SLURM_* breaks srun.
  return {.argv = std::move(argv),
          .drop = {"SQUEUE_", "SCANCEL_", "SACCT_", "SINFO_", "SCONTROL_", "SLURM_", "SRUN_CPUS_PER_TASK="},
          .keep = {"SLURM_CONF=", "SLURM_CONF_SERVER=", "SLURM_CLUSTERS=", "SLURM_JWT=", "SLURM_MPI_TYPE="},
          .gives_way = true};
}

host::Command lookup_command(Strings squeue, const std::string& cluster) {
  squeue.insert(squeue.end(), {"--array", "--noheader", "--states=all"});
  return slurm_command(std::move(squeue), cluster);
}

std::optional<std::vector<QueueEntry>> entries_in(const host::CommandResult& result) {
  if (!result.ok() && !contains(result.err, "Invalid job id")) return std::nullopt;
  return parse_queue(result.out);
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
  auto command = slurm_command(std::move(argv), submission.cluster);
  command.input = batch_script(submission);
  const auto overruled = variables_overruled_by(submission.request);
  command.drop.insert(command.drop.end(), overruled.begin(), overruled.end());
  if (overruled.back() != "SLURM_HINT=") command.keep.emplace_back("SLURM_HINT=");
  if (!submission.setup.empty()) command.argv = after_setup(submission.setup, std::move(command.argv));
  return command;
}

}  // namespace

Strings after_setup(const std::string& setup, Strings argv) {
  const auto script =
      fmt::format("{{ {}\n}} </dev/null >&2 || {{ echo 'EXPORT failed' >&2; exit 2; }}\nexec \"$@\"", setup);
  argv.insert(argv.begin(), {"bash", "-c", script, "bash"});
  return argv;
}

std::chrono::milliseconds usual_patience() {
  const auto seconds = parse_integer(host::environment_value("STINT_SLURM_PATIENCE"));
  return std::chrono::milliseconds(seconds ? *seconds * kSecond : 600);
}

host::CommandResult Client::run(Strings argv) { return host_.run_command(slurm_command(std::move(argv), cluster_)); }

host::Command submit_command(const Submission& submission) { return sbatch(submission, "--parsable"); }

SubmitReply Client::submit(const Submission& submission) {
  return read_submit_reply(host_.run_command(submit_command(submission)));
}

SubmitReply Client::submit_like(const std::string& id, const Submission& submission) {
  const auto script = run({"scontrol", "write", "batch_script", id, "-"});
  const auto exports = script.out.find("\nexport SLURM_EXPORT_ENV=");
  if (!script.ok() || exports == std::string::npos)
    return {.answer = Answer::try_later, .message = "it does not show this job's script"};
  auto command = submit_command(submission);
  command.input = script.out.substr(0, script.out.find('\n', exports + 1) + 1) + lines_to_run({&submission.argv, 1});
  return read_submit_reply(host_.run_command(command));
}

std::optional<std::int64_t> Client::seconds_left(const std::string& id) {
  const auto lines = words(run({"squeue", "--jobs=" + id, "--local", "--noheader", "--format=%L"}).out, "\n");
  return lines.empty() ? std::nullopt : parse_slurm_time(lines.back());
}

bool Client::is_unweighted() {
  const auto result = run({"scontrol", "--all", "show", "partition"});
  return result.ok() && contains(result.out, "PartitionName=") && !contains(result.out, "TRESBillingWeights=");
}

SubmitReply Client::test(const Submission& submission) {
  const auto result = host_.run_command(sbatch(submission, "--test-only"));
  if (result.ok() && !has_spent_account(submission)) return {.answer = Answer::accepted};
  if (result.ok()) return {.answer = Answer::try_later, .message = "the allocation of its account is spent"};
  if (contains(result.err, "node configuration is not available")) return without_nodes(submission, result);
  auto reply = read_submit_reply(result);
  if (!reply.is_at_own_limit()) return reply;
  const auto own = queue();
  const auto has_ended = [](const QueueEntry& entry) { return slurm::has_ended(entry.phase); };
  if (own && std::ranges::all_of(*own, has_ended))
    std::tie(reply.answer, reply.remedy) = std::pair(Answer::refused, kNoJobAllowed);
  return reply;
}

// `sbatch --test-only` does not check whether the account's allocation is spent.
bool Client::has_spent_account(const Submission& submission) {
  const auto& account = submission.request.components.front().account;
  const auto shares = run({"sshare", "--noheader", "--parsable2", "--format=Account,User,GrpTRESMins,GrpTRESRaw"}).out;
  return is_spent(shares, account);
}

// `sbatch --test-only` says "node configuration is not available" also when nodes are merely down, and a real job would
// wait.
SubmitReply Client::without_nodes(const Submission& submission, const host::CommandResult& test) {
  Strings sinfo{"sinfo", "--all", "--noheader", "--states=down,drain,fail,maint,no_respond,unknown", "--format=|%N"};
  if (const auto& partition = submission.request.components.front().partition; !partition.empty())
    sinfo.push_back("--partition=" + partition);
  const auto is_node = [](const std::string& line) { return line.starts_with('|') && line.size() > 1; };
  if (std::ranges::none_of(words(run(sinfo).out, "\n"), is_node)) return read_submit_reply(test);
  return {.answer = Answer::try_later, .message = "the nodes that are up cannot run it, so it may wait for ever"};
}

host::Command queue_command(const std::string& cluster) {
  // A federation may have moved a job to a sibling.
  return slurm_command(
      {"squeue", "--me", "--all", "--array", "--noheader", "--states=all", "--federation", kQueueFormat}, cluster);
}

std::optional<std::vector<QueueEntry>> Client::queue() { return queue_in(host_.run_command(queue_command(cluster_))); }

std::optional<std::vector<QueueEntry>> queue_in(const host::CommandResult& result) {
  if (!result.ok() || contains(result.err, "squeue: error")) return std::nullopt;
  return as_submitted(parse_queue(result.out));
}

std::optional<std::vector<QueueEntry>> Client::look_up(const std::string& ids) {
  auto entries = entries_in(host_.run_command(lookup_command({"squeue", "--jobs=" + ids, kQueueFormat}, cluster_)));
  return entries ? std::optional(as_submitted(std::move(*entries))) : std::nullopt;
}

// Asked for "12_3", the controller sends every task of the array; asked for a task's own number, it does so only for
// the last. Without --local, squeue first asks about a federation.
std::optional<OwnJob> Client::look_up_self(const std::string& id, const std::string& number,
                                           std::chrono::milliseconds patience) {
  auto command = lookup_command({"squeue", "--jobs=" + (number.empty() ? id : number), "--local",
                                 "--Format=JobArrayID:|,State:|,Reason:|,PreemptTime:|,tres-alloc:"},
                                "");
  command.deadline = patience;
  const auto entries = entries_in(host_.run_command(command));
  if (!entries) return std::nullopt;
  const auto own = std::ranges::find(*entries, id, &QueueEntry::id);
  if (own == entries->end()) return OwnJob{.is_forgotten = true};
  // During a partition's GraceTime, Slurm ends the steps and still shows the job as running.
  const bool is_chosen = own->phase == Phase::running && is_digits(own->name.substr(0, 1));
  return OwnJob{is_chosen ? Phase::preempted : own->phase, own->reason, weighted_billing(own->name)};
}

std::vector<QueueEntry> Client::ties() {
  auto command =
      slurm_command({"squeue", "--me", "--all", "--array", "--noheader", "--format=%i|%T|%E|%j|%k"}, cluster_);
  command.deadline = std::chrono::seconds(20);
  return as_submitted(parse_queue(host_.run_command(command).out));
}

void Client::rename(const std::string& id, const std::string& name, std::chrono::milliseconds patience) {
  auto query = slurm_command({"squeue", "--jobs=" + id, "--local", "--noheader", "--format=%j|%k"}, cluster_);
  query.deadline = patience;
  const auto answer = host_.run_command(query);
  const auto line = answer.out.substr(0, answer.out.find('\n'));
  const auto bar = line.find('|');
  if (!answer.ok() || bar == std::string::npos || contains(line, kFirstName)) return;
  const auto comment = line.substr(bar + 1);
  auto update =
      slurm_command({"scontrol", "update", "JobId=" + id, "JobName=" + name,
                     fmt::format("Comment={}{}{}", comment.empty() || comment == "(null)" ? "" : comment + " ",
                                 kFirstName, line.substr(0, bar))},
                    cluster_);
  update.deadline = patience;
  host_.run_command(update);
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
  auto entries = parse_queue(run({"sacct", "--jobs=" + join(ids, ","), "--allocations", "--noheader", "--parsable2",
                                  "--format=JobID,State,ExitCode,JobName,SubmitLine"})
                                 .out);
  entries = as_submitted(std::move(entries));
  std::erase_if(entries, [](const QueueEntry& entry) { return !has_ended(entry.phase); });
  return entries;
}

std::vector<Partition> Client::partitions() {
  return parse_partitions(run({"sinfo", "--all", "--exact", "--noheader", "--format=%P|%l|%a|%c|%X|%Y"}).out);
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
