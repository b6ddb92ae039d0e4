#include "engine/runner/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "host/descriptor.hpp"
#include "host/machine.hpp"
#include "host/process.hpp"

namespace stint::runner {
namespace {

// Less than any KillWait in use, so that the outcome is recorded before Slurm's SIGKILL.
constexpr Time kGrace = 2 * kSecond;

std::atomic<bool> stopping = false;
std::atomic<int> wake_reader = -1;
std::atomic<int> wake_writer = -1;

void on_signal(int signal) {
  const int saved = errno;
  if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP) stopping = true;
  [[maybe_unused]] const auto written = ::write(wake_writer, "", 1);
  errno = saved;
}

// Reaps every child that has ended, and notes the status of `watched`. False once there are no children left.
bool reap_children(pid_t watched, std::optional<int>& status) {
  for (;;) {
    int raw = 0;
    const pid_t child = ::waitpid(-1, &raw, WNOHANG);
    if (child <= 0) return child == 0;
    if (child == watched) status = host::shell_status(raw);
  }
}

void end_descendants(pid_t script, std::optional<int>& status) {
  const auto signal_all = [](int signal) {
    for (const auto& process : host::descendants_of(::getpid())) host::send_signal(process, signal);
  };
  if (!reap_children(script, status)) return;
  signal_all(SIGTERM);
  for (const auto patience = host::now() + kGrace; reap_children(script, status); wait_for_signal(50)) {
    if (host::now() > patience) signal_all(SIGKILL);
  }
}

// The warning goes to the topmost processes that are ready for it, such as srun, which passes it to the ranks.
// Any other would die of it.
void warn_below(pid_t parent) {
  for (const auto& child : host::children_of(parent)) {
    const auto arguments = host::arguments_of(child.pid);
    const auto program = arguments.empty() ? "" : host::Path(arguments[0]).filename().string();
    // perf handles it for an end of its own.
    const bool is_ready =
        host::handles_signal(child.pid, SIGUSR1) && program != "perf" && !program.starts_with("perf_");
    const bool is_shell = program.ends_with("sh");
    if (!is_ready || is_shell) warn_below(child.pid);
    if (is_ready) host::send_signal(child, SIGUSR1);
  }
}

void warn(const Launch& launch) {
  if (launch.on_warning.empty()) return warn_below(::getpid());
  host::start_command({.argv = launch.on_warning, .set = launch.variables}, launch.log, host::Session::same);
}

class StallWatch {
 public:
  explicit StallWatch(const Launch& launch) : launch_(launch), next_look_(host::now() + launch.grace) {}

  bool has_stalled(Time now) {
    // A few looks in each period keep the load on the file system low.
    if (launch_.stall == 0 || now < next_look_) return false;
    next_look_ = now + launch_.stall / 4;
    if (auto activity = launch_.activity(); activity != last_ || changed_ == 0) {
      last_ = std::move(activity);
      changed_ = now;
    }
    return now - changed_ >= launch_.stall;
  }

 private:
  const Launch& launch_;
  std::string last_;
  Time changed_ = 0;
  Time next_look_;
};

}  // namespace

void become_supervisor() {
  static const auto wake = host::make_pipe(O_NONBLOCK);
  wake_reader = wake.read_end.get();
  wake_writer = wake.write_end.get();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGUSR1, SIGUSR2}) ::sigaction(signal, &action, nullptr);
}

const std::atomic<bool>& stop_flag() { return stopping; }
void request_stop() { on_signal(SIGTERM); }

void wait_for_signal(Time longest) {
  pollfd wake{wake_reader, POLLIN, 0};
  std::array<char, 256> drained{};
  if (::poll(&wake, 1, static_cast<int>(std::clamp<Time>(longest, 0, kSecond))) > 0) {
    [[maybe_unused]] const auto count = ::read(wake.fd, drained.data(), drained.size());
  }
}

Exit supervise(const Launch& launch) {
  std::filesystem::current_path(launch.work_dir);
  const pid_t script =
      host::start_command({.argv = launch.argv, .set = launch.variables}, launch.log, host::Session::same);
  Exit exit;
  std::optional<int> status;
  bool has_called = launch.last_call.empty();
  try {
    for (StallWatch watch(launch); reap_children(script, status) && !status && exit.cause == Exit::Cause::own;) {
      wait_for_signal(kSecond / 2);
      const auto now = host::now();
      if (launch.warn_at && now >= *launch.warn_at && !std::exchange(exit.was_warned, true)) warn(launch);
      if (launch.last_call_at && now >= *launch.last_call_at && !std::exchange(has_called, true))
        host::start_command({.argv = launch.last_call}, launch.log, host::Session::same);
      if (watch.has_stalled(now)) exit.cause = Exit::Cause::stall;
      if (launch.wall_at && now >= *launch.wall_at) exit.cause = Exit::Cause::wall;
      if (stopping) exit.cause = Exit::Cause::stopped;
    }
  } catch (const std::exception&) {
    end_descendants(script, status);
    throw;
  }
  end_descendants(script, status);
  exit.status = status.value_or(-1);
  return exit;
}

}  // namespace stint::runner
