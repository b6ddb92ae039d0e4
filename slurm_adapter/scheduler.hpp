#pragma once

#include <functional>
#include <memory>
#include <span>

#include "slurm_adapter/client.hpp"

namespace stint::slurm {

// What the daemon needs of whatever starts its slots on one machine. Ids are those of one cluster there.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Replies up to and including the first that is turned down. Nothing if the machine is slow to answer; a later call
  // with no submissions then gives them.
  virtual std::optional<std::vector<SubmitReply>> submit(std::span<const Submission> submissions) = 0;
  // The most tasks in one submission. Nothing if it does not say.
  virtual std::optional<std::int64_t> largest_array() = 0;

  virtual std::vector<Partition> partitions() { return {}; }
  virtual bool is_unweighted() { return false; }

  struct Submitted {
    std::string id;
    std::string token;
  };
  enum class Silence {
    slow,  // A later call may have the answer.
    down
  };
  struct Look {
    std::vector<QueueEntry> entries;  // Each name ends in a dot and the slot's token.
    std::optional<Silence> silence;
  };
  // The user's jobs in the queues of these clusters.
  virtual Look look(const Strings& clusters) = 0;
  // Looks up slots that look() did not list, as in accounting. It skips those of another kind of scheduler.
  virtual std::vector<QueueEntry> find(std::span<const Submitted> slots) = 0;

  // These mean what Client's do.
  virtual bool retie(const std::string& id, const Strings& after) = 0;
  virtual bool cancel_pending(const Strings& ids) = 0;
  virtual std::optional<std::vector<QueueEntry>> look_up(const Strings& ids) = 0;
  // Ends the running jobs whose names it is asked about. False if there was none.
  virtual bool cancel_running(const std::function<bool(const std::string& name)>& is_wanted) = 0;
};

// Runs commands as Host::run_commands does, but may give up waiting for them.
using RunAside = std::function<std::optional<std::vector<host::CommandResult>>(std::string_view purpose,
                                                                               const std::vector<host::Command>&)>;
inline constexpr std::string_view kSubmitting = "sbatch";

std::unique_ptr<Scheduler> make_slurm_scheduler(host::Host& host, const std::string& cluster, RunAside run_aside);
// Starts each slot at once as a process, for a platform of TYPE ps.
std::unique_ptr<Scheduler> make_process_scheduler(host::Host& host);

}  // namespace stint::slurm
