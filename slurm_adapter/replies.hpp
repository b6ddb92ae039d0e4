#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/command.hpp"

// What Slurm's commands print, as values. Nothing here runs a command.
namespace stint::slurm {

enum class Phase {
  pending,
  running,  // Also any state that is not known here: to guess an ending could run a job twice.
  completing,
  completed,
  failed,
  timeout,
  cancelled,
  node_fail,
  preempted,
  out_of_memory
};

Phase phase_of(std::string_view state);
inline bool has_ended(Phase phase) { return phase > Phase::completing; }

struct QueueEntry {
  std::string id;
  Phase phase = Phase::pending;
  std::string reason;
  std::string name;
  std::string cluster;  // Empty for the login node's own.
};

// "1234", or "1234_5" for a task of an array.
bool is_job_id(std::string_view text);

// The tasks of an array share a name, so here each has its "_5" added.
// Lines of "id|state|reason|name". Anything else, such as a site's banner, is passed over.
std::vector<QueueEntry> parse_queue(std::string_view text);

// Why a job ended or is ending, as far as its entry and the tail of its log say. `running` if it is not.
Phase cause_of(const QueueEntry& entry, std::string_view log = {});
// In lower case, such as "node_fail".
std::string_view name_of(Phase phase);
// Whether a log shows that the kernel killed a task for its memory.
bool shows_out_of_memory(std::string_view log);

// Whether the output of a job's srun calls shows that a step got TERM from outside, and that srun hid this from the
// script since every task exited 0. Where the script ends a step itself, or a task fails, srun adds an error.
bool shows_cancelled_step(std::string_view output, const std::string& job_number);

// True for the reasons with which a job waits until somebody changes a limit.
bool never_starts(std::string_view reason);
// What a person can do about a job that is pending for this reason. Empty if it passes by itself.
std::string_view remedy_for_wait(std::string_view reason);
// The job waits for those that it is tied to, or the scheduler has yet to look at it.
bool awaits_turn(std::string_view reason);

// Why a job is pending, in plain words.
std::string explain_reason(std::string_view reason);

// "72(x2),36" is two nodes with 72, and one with 36.
std::vector<int> cpus_by_node(std::string_view list);

// The CPUs of the job whose variables these are, as NAME=VALUE.
int allocated_cpus(const Strings& environment);

// The billing in a list such as "cpu=256,mem=1G,billing=128". 0 if it only counts the CPUs.
std::int64_t weighted_billing(std::string_view resources);

enum class Answer {
  accepted,
  try_later,  // No job was made, and the same request may pass later.
  refused,    // No job was made, and none will be until the user changes something.
  unclear     // A job may have been made.
};

struct SubmitReply {
  Answer answer = Answer::unclear;
  std::string id;
  std::string message;  // Slurm's own words.
  std::string remedy;
  bool is_known = true;  // If not, `refused` is a guess.

  [[nodiscard]] bool has_missed_controller() const;
  [[nodiscard]] bool has_bad_dependency() const;
  // Only the end of one of this user's own jobs could make room.
  [[nodiscard]] bool is_at_own_limit() const;
  // It is not refused for good, but no job that ends will change the answer.
  [[nodiscard]] bool needs_person() const;
  // The workflow's key that a refusal is about, or nothing.
  [[nodiscard]] std::string_view key_to_blame() const;
};

// Some sites turn jobs down in that way when there is no account, or nothing left on it.
inline constexpr const char* kNoJobAllowed =
    "If you have no jobs in the queue, the account may not submit any: set the platform's PROJECT, and see that its "
    "allocation is not spent.";

SubmitReply read_submit_reply(const host::CommandResult& result);

struct Partition {
  std::string name;
  bool is_default = false;
  std::optional<std::int64_t> max_seconds;
  bool is_up = true;
  std::int64_t node_cpus = 0;      // Of its largest node.
  std::int64_t cpus_per_core = 1;  // More if Slurm counts hardware threads.
};

// Lines of "name|time limit|availability|CPUs|sockets|cores of a socket", one for each kind of node.
std::vector<Partition> parse_partitions(std::string_view text);

}  // namespace stint::slurm
