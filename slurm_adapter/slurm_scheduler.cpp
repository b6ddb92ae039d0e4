#include <ranges>

#include "slurm_adapter/scheduler.hpp"

namespace stint::slurm {
namespace {

class SlurmScheduler : public Scheduler {
 public:
  SlurmScheduler(host::Host& host, RunAside run_aside) : client_(host), run_aside_(std::move(run_aside)) {}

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

  Look look(std::span<const Submitted> expected) override {
    const auto results = run_aside_("squeue", {queue_command()});
    auto entries = results ? queue_in(results->at(0)) : std::nullopt;
    if (!entries) return {.silence = results ? Silence::down : Silence::slow};
    std::vector<std::string_view> tokens;
    for (const std::string_view name : *entries | std::views::transform(&QueueEntry::name))
      tokens.push_back(name.substr(name.rfind('.') + 1));
    std::ranges::sort(tokens);
    Strings forgotten;
    for (const auto& [id, token] : expected) {
      if (is_job_id(id) && !std::ranges::binary_search(tokens, std::string_view(token))) forgotten.push_back(id);
    }
    if (!forgotten.empty()) std::ranges::move(client_.history(forgotten), std::back_inserter(*entries));
    return {std::move(*entries)};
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

std::unique_ptr<Scheduler> make_slurm_scheduler(host::Host& host, RunAside run_aside) {
  return std::make_unique<SlurmScheduler>(host, std::move(run_aside));
}

}  // namespace stint::slurm
