#pragma once

#include "host/host.hpp"
#include "slurm_adapter/directives.hpp"
#include "slurm_adapter/replies.hpp"

namespace stint::slurm {

struct Submission {
  std::string name;
  Request request;
  Strings argv;       // What the job runs.
  Strings after;      // Ids of the jobs that must end first, however they end.
  Strings avoid;      // Nodes to keep off.
  host::Path log;     // Its folder must exist.
  std::string setup;  // The user's shell command to run before sbatch, in the same shell.
  // In place of `argv`, what each task of an array runs, all of one length. In the log's name, kTaskMark stands for the
  // task's number.
  std::vector<Strings> tasks;
};
inline constexpr std::string_view kTaskMark = "<TASK>";

// A command line that runs the user's shell command and then, in the same shell, `argv`.
Strings after_setup(const std::string& setup, Strings argv);

// The halves of Client::submit and Client::queue, for a caller that will not wait between them.
host::Command submit_command(const Submission& submission);
host::Command queue_command();
std::optional<std::vector<QueueEntry>> queue_in(const host::CommandResult& result);

// Slurm's commands on one host, each with a deadline and without the variables that would change their meaning.
// A query that fails gives nothing, which is not the same as an empty answer.
class Client {
 public:
  explicit Client(host::Host& host) : host_(host) {}

  SubmitReply submit(const Submission& submission);
  // Asks whether the submission would be accepted, and makes no job.
  SubmitReply test(const Submission& submission);

  // All of this user's jobs that the controller remembers.
  std::optional<std::vector<QueueEntry>> queue();
  // The same for some ids, with commas between them. A job that is forgotten has no entry.
  std::optional<std::vector<QueueEntry>> look_up(const std::string& ids);
  // The same for the job that asks, at less cost to the controller. `number` is its SLURM_JOB_ID, if that is known.
  // The entry has no name, and is `preempted` as soon as Slurm has chosen the job for that.
  std::optional<std::vector<QueueEntry>> look_up_self(const std::string& id, const std::string& number);
  // The ids of this user's jobs that have yet to end, and were submitted to start below the folder.
  Strings jobs_started_in(const host::Path& folder);
  // What accounting remembers of these ids; none where there is no accounting.
  std::vector<QueueEntry> history(const Strings& ids);
  std::vector<Partition> partitions();
  // MaxArraySize. Nothing if Slurm does not say.
  std::optional<std::int64_t> largest_array();

  // Spares jobs that have started. Give the tail of a chain first: cancelling a job releases those behind it.
  bool cancel_pending(const Strings& ids);
  // Whatever their state.
  bool cancel(const Strings& ids);
  // Replaces a pending job's dependencies. True also if it is no longer pending.
  bool retie(const std::string& id, const Strings& after);

 private:
  host::CommandResult run(Strings argv);
  std::optional<std::vector<QueueEntry>> entries_of(Strings squeue);

  host::Host& host_;
};

}  // namespace stint::slurm
