#include "engine/runner/slot/local_children.hpp"

#include <sys/wait.h>

#include <csignal>

#include "engine/runner/slot/supervisor.hpp"
#include "slurm_adapter/steps.hpp"

namespace stint::runner {

void LocalChildren::start(const Slot& inner, const journal::Share& share) {
  host::Command command;
  if (share.cores < cores_) {
    const auto nodes = parse_integer(host::environment_value("SLURM_JOB_NUM_NODES")).value_or(1);
    command = slurm::for_part_of_job({.nodes = share.nodes,
                                      .tasks = share.tasks,
                                      .tasks_per_node = share.tasks_per_node,
                                      .threads = share.threads,
                                      .most_nodes = std::min(nodes, (nodes * share.cores + cores_ - 1) / cores_ + 1)});
  }
  command.argv = {layout_.runner(),
                  "inner",
                  layout_.root,
                  inner.token,
                  inner.first_job,
                  std::to_string(inner.seconds),
                  std::to_string(inner.claim.queued),
                  std::to_string(inner.claim.cores)};
  jobs_[host::start_command(command, layout_.slot_log(inner.token), host::Session::same)] = inner.first_job;
}

std::pair<std::string, Children::Result> LocalChildren::wait() {
  for (;;) {
    if (stop_flag() && !std::exchange(has_passed_on_stop_, true)) {
      for (const auto& [pid, job] : jobs_) ::kill(pid, SIGTERM);
    }
    int raw = 0;
    const pid_t child = ::waitpid(-1, &raw, WNOHANG);
    if (child <= 0) wait_for_signal(kSecond);
    auto ended = jobs_.extract(child);
    if (!ended) continue;
    const int status = host::shell_status(raw);
    // One that was killed has left an open attempt, which the next ends. One that could not start would fail again.
    const auto result = status > 128 ? Result::unsealed
                        : status >= kFirstStatus && status < kFirstStatus + 2
                            ? static_cast<Result>(status - kFirstStatus)
                            : Result::declined;
    return {std::move(ended.mapped()), result};
  }
}

}  // namespace stint::runner
