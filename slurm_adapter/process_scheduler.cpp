#include "slurm_adapter/scheduler.hpp"

namespace stint::slurm {
namespace {

// Nothing ever waits in a queue here, and a runner that is told to stop does so at its next heartbeat.
class ProcessScheduler : public Scheduler {
 public:
  explicit ProcessScheduler(host::Host& host) : host_(host) {}

  std::optional<std::vector<SubmitReply>> submit(std::span<const Submission> submissions) override {
    std::vector<SubmitReply> replies;
    for (const auto& submission : submissions) {
      host::Command command{.argv = submission.argv, .drop = {"SLURM_"}, .keep = {"SLURM_CONF="}};
      if (!submission.setup.empty()) command.argv = after_setup(submission.setup, command.argv);
      replies.push_back({.answer = Answer::accepted, .id = host_.start_command(command, submission.log)});
    }
    return replies;
  }

  std::optional<std::int64_t> largest_array() override { return 1; }

  Look look(const Strings& /*clusters*/) override { return {}; }

  // A process on another login node has no entry.
  std::vector<QueueEntry> find(std::span<const Submitted> slots) override {
    std::vector<QueueEntry> found;
    for (const auto& [id, token] : slots) {
      if (const auto is_alive = id.empty() || is_job_id(id) ? std::nullopt : host_.is_alive(id, token))
        found.push_back({.id = id, .phase = *is_alive ? Phase::running : Phase::failed, .name = "." + token});
    }
    return found;
  }

  bool retie(const std::string& /*id*/, const Strings& /*after*/) override { return true; }
  bool cancel_pending(const Strings& /*ids*/) override { return true; }
  std::optional<std::vector<QueueEntry>> look_up(const Strings& /*ids*/) override { return std::vector<QueueEntry>{}; }
  bool cancel_running(const std::function<bool(const std::string& name)>& /*is_wanted*/) override { return false; }

 private:
  host::Host& host_;
};

}  // namespace

std::unique_ptr<Scheduler> make_process_scheduler(host::Host& host) { return std::make_unique<ProcessScheduler>(host); }

}  // namespace stint::slurm
