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
  std::string cluster;  // Empty for the login node's own.
  Strings variables;    // For the job, as NAME=VALUE.
};
inline constexpr std::string_view kTaskMark = "<TASK>";

// A command line that runs the user's shell command and then, in the same shell, `argv`.
Strings after_setup(const std::string& setup, Strings argv);

// The halves of Client::submit and Client::queue, for a caller that will not wait between them.
host::Command submit_command(const Submission& submission);
host::Command queue_command(const std::string& cluster);
std::optional<std::vector<QueueEntry>> queue_in(const host::CommandResult& result);

// What a job learns when it asks about itself.
struct OwnJob {
  Phase phase = Phase::running;  // It is `preempted` as soon as Slurm has chosen the job for that.
  std::string reason;
  std::int64_t billing = 0;  // By the site's weights, if it has any.
  bool is_forgotten = false;
};

// For how long a call that usually takes milliseconds may keep a person or a node waiting. Under a site's rate limit,
// Slurm's commands sleep for up to minutes.
std::chrono::milliseconds usual_patience();

// Slurm's commands on one host, each with a deadline and without the variables that would change their meaning.
// A query that fails gives nothing, which is not the same as an empty answer.
class Client {
 public:
  explicit Client(host::Host& host, std::string cluster = {}) : host_(host), cluster_(std::move(cluster)) {}

  SubmitReply submit(const Submission& submission);
  // Submits with what one of this user's jobs has asked for, in place of the submission's own request.
  SubmitReply submit_like(const std::string& id, const Submission& submission);
  // Asks whether the submission would be accepted, and makes no job.
  SubmitReply test(const Submission& submission);

  // All of this user's jobs that the controller remembers.
  std::optional<std::vector<QueueEntry>> queue();
  // The same for some ids, with commas between them. A job that is forgotten has no entry.
  std::optional<std::vector<QueueEntry>> look_up(const std::string& ids);
  // The same for the job that asks, at less cost to the controller. `number` is its SLURM_JOB_ID, if that is known.
  std::optional<OwnJob> look_up_self(const std::string& id, const std::string& number,
                                     std::chrono::milliseconds patience = std::chrono::minutes(1));
  // This user's jobs that have yet to end. In place of a reason, each has the ids that it waits for, as Slurm writes
  // them.
  std::vector<QueueEntry> ties();
  // The ids of this user's jobs that have yet to end, and were submitted to start below the folder.
  Strings jobs_started_in(const host::Path& folder);
  // Those of these ids that accounting knows to have ended. It may show a runaway job as running for ever.
  std::vector<QueueEntry> history(const Strings& ids);
  std::vector<Partition> partitions();
  // Of a running job. Nothing if Slurm does not say, or it has no limit.
  std::optional<std::int64_t> seconds_left(const std::string& id);
  // True only if Slurm says that no partition has billing weights.
  bool is_unweighted();
  // MaxArraySize. Nothing if Slurm does not say.
  std::optional<std::int64_t> largest_array();

  // The queries above go on giving the job its first name, which moves to the end of its comment.
  void rename(const std::string& id, const std::string& name, std::chrono::milliseconds patience);
  // Spares jobs that have started. Give the tail of a chain first: cancelling a job releases those behind it.
  bool cancel_pending(const Strings& ids);
  // Whatever their state.
  bool cancel(const Strings& ids);
  // Replaces a pending job's dependencies. True also if it is no longer pending.
  bool retie(const std::string& id, const Strings& after);

 private:
  host::CommandResult run(Strings argv);
  bool has_spent_account(const Submission& submission);
  SubmitReply without_nodes(const Submission& submission, const host::CommandResult& test);

  host::Host& host_;
  std::string cluster_;
};

}  // namespace stint::slurm
