#include "slurm_adapter/scheduler.hpp"

namespace stint::slurm {
namespace {

class SlurmScheduler : public Scheduler {
 public:
  SlurmScheduler(host::Host& host, const std::string& cluster, RunAside run_aside)
      : client_(host, cluster), run_aside_(std::move(run_aside)) {}

  std::optional<std::vector<SubmitReply>> submit(std::span<const Submission> submissions) override {
    std::vector<host::Command> commands;
    std::ranges::transform(submissions, std::back_inserter(commands), submit_command);
    const auto results = run_aside_(kSubmitting, commands);
    if (!results) return std::nullopt;
    std::vector<SubmitReply> replies;
    std::ranges::transform(*results, std::back_inserter(replies), read_submit_reply);
    return replies;
  }

  std::optional<std::int64_t> largest_array() override { return client_.largest_array(); }

  std::vector<Partition> partitions() override { return client_.partitions(); }
  bool is_unweighted() override { return client_.is_unweighted(); }

  Look look(const Strings& clusters) override {
    std::vector<host::Command> commands;
    std::ranges::transform(clusters, std::back_inserter(commands), queue_command);
    const auto results = run_aside_("squeue", commands);
    if (!results || results->back().gave_way) return {.silence = Silence::slow};
    Look look;
    for (std::size_t at = 0; at < results->size(); ++at) {
      auto entries = queue_in(results->at(at));
      if (!entries) return {.silence = Silence::down};
      for (auto& entry : *entries) look.entries.emplace_back(std::move(entry)).cluster = clusters.at(at);
    }
    return look;
  }

  std::vector<QueueEntry> find(std::span<const Submitted> slots) override {
    Strings ids;
    for (const auto& slot : slots) {
      if (is_job_id(slot.id)) ids.push_back(slot.id);
    }
    return ids.empty() ? std::vector<QueueEntry>{} : client_.history(ids);
  }

  bool retie(const std::string& id, const Strings& after) override { return client_.retie(id, after); }
  bool cancel_pending(const Strings& ids) override { return client_.cancel_pending(ids); }
  std::optional<std::vector<QueueEntry>> look_up(const Strings& ids) override {
    return client_.look_up(join(ids, ","));
  }

  bool cancel_running(const std::function<bool(const std::string& name)>& is_wanted) override {
    Strings ids;
    for (const auto& entry : client_.queue().value_or(std::vector<QueueEntry>{})) {
      if (entry.phase == Phase::running && is_wanted(entry.name)) ids.push_back(entry.id);
    }
    if (!ids.empty()) client_.cancel(ids);
    return !ids.empty();
  }

 private:
  Client client_;
  RunAside run_aside_;
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm_scheduler(host::Host& host, const std::string& cluster, RunAside run_aside) {
  return std::make_unique<SlurmScheduler>(host, cluster, std::move(run_aside));
}

}  // namespace stint::slurm
