#include "engine/daemon/local_slots.hpp"

#include <algorithm>

#include "host/machine.hpp"
#include "host/process.hpp"

namespace stint::daemon {

slurm::SubmitReply LocalSlots::start(const slurm::Submission& submission) {
  host::Command command{.argv = submission.argv, .drop = {"SLURM_"}, .keep = {"SLURM_CONF="}};
  if (!submission.setup.empty()) command.argv = slurm::after_setup(submission.setup, command.argv);
  children_.push_back(host::start_command(command, submission.log, host::Session::own));
  return {.answer = slurm::Answer::accepted, .id = fmt::format("{}:{}", host::host_name(), children_.back())};
}

std::optional<slurm::QueueEntry> LocalSlots::look_up(const store::SlotRow& slot) {
  const auto parts = split(slot.scheduler_id, ':');
  if (parts.size() != 2 || parts[0] != host::host_name()) return std::nullopt;
  const auto pid = static_cast<pid_t>(parse_integer(parts[1]).value_or(0));
  const auto arguments = host::arguments_of(pid);
  // A process shows no arguments for a moment while it starts a program.
  const bool is_alive = arguments.empty() ? host::live_process(pid).has_value()
                                          : std::ranges::find(arguments, slot.token) != arguments.end();
  return slurm::QueueEntry{.id = slot.scheduler_id, .phase = is_alive ? slurm::Phase::running : slurm::Phase::failed};
}

bool LocalSlots::reap() {
  bool was_killed = false;
  std::erase_if(children_, [&](pid_t child) {
    const auto status = host::reap(child);
    was_killed = was_killed || status > 1;
    return status.has_value();
  });
  return was_killed;
}

}  // namespace stint::daemon
