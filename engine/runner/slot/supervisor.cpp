#include "engine/runner/slot/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "engine/runner/slot/leftovers.hpp"
#include "host/descriptor.hpp"
#include "host/machine.hpp"
#include "host/process.hpp"
#include "slurm_adapter/replies.hpp"

namespace stint::runner {
namespace {

// Less than any KillWait in use, so that the outcome is recorded before Slurm's SIGKILL.
constexpr Time kGrace = 2 * kSecond;

std::atomic<bool> stopping = false;
std::atomic<bool> was_signalled = false;
std::atomic<Time> suspended = 0;
std::atomic<int> wake_reader = -1;
std::atomic<int> wake_writer = -1;

void on_signal(int signal) {
  const int saved = errno;
  if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP) stopping = was_signalled = true;
  [[maybe_unused]] const auto written = ::write(wake_writer, "", 1);
  errno = saved;
}

// Reaps the children that have ended, up to `watched`, whose status it notes. False once there are no children left.
bool reap_children(pid_t watched, std::optional<int>& status) {
  for (;;) {
    int raw = 0;
    const pid_t child = ::waitpid(-1, &raw, WNOHANG);
    if (child <= 0) return child == 0;
    if (child != watched) continue;
    status = host::shell_status(raw);
    return true;
  }
}

// False if one had to be killed.
bool end_descendants(pid_t script, std::optional<int>& status) {
  const auto signal_all = [](int signal) {
    for (const auto& process : host::descendants_of(::getpid())) host::send_signal(process, signal);
  };
  if (!reap_children(script, status)) return true;
  signal_all(SIGTERM);
  const auto patience = host::now() + kGrace;
  for (; reap_children(script, status); wait_for_signal(50)) {
    if (host::now() > patience) signal_all(SIGKILL);
  }
  return host::now() <= patience;
}

// The warning goes to the topmost processes that are ready for it, such as srun, which passes it to the ranks.
// Any other would die of it.
void warn_below(pid_t parent) {
  for (const auto& child : host::children_of(parent)) {
    const auto arguments = host::arguments_of(child.pid);
    const auto program = arguments.empty() ? "" : host::Path(arguments[0]).filename().string();
    // perf catches USR1 for its own use, and does not pass it on.
    const bool is_ready =
        host::handles_signal(child.pid, SIGUSR1) && program != "perf" && !program.starts_with("perf_");
    const bool is_shell = program.ends_with("sh");
    if (!is_ready || is_shell) warn_below(child.pid);
    if (is_ready) host::send_signal(child, SIGUSR1);
  }
}

// Starts a side command. Its exit status is discarded, or it would pass for that of a process which the script has
// left.
void start_aside(host::Command command, const Launch& launch) {
  command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", R"("$@" || :)", "sh"});
  host::start_command(command, launch.log, host::Session::same);
}

void warn(const Launch& launch) {
  if (launch.on_warning.empty()) return warn_below(::getpid());
  start_aside({.argv = launch.on_warning, .set = launch.variables}, launch);
}

class StallWatch {
 public:
  explicit StallWatch(const Launch& launch) : launch_(launch), next_look_(host::now() - suspended + launch.grace) {}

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

// `scancel --signal=TERM` reaches only the ranks. Its one trace is a line in the output of their srun, which the script
// may have sent to a file of its own.
class StepWatch {
 public:
  explicit StepWatch(const Launch& launch) : launch_(launch), next_look_(host::now() - suspended + kSecond / 4) {}

  void look(Time now) {
    if (launch_.slurm_number.empty() || now < next_look_) return;
    next_look_ = now + kSecond;
    for (const pid_t srun : host::descendants_running(::getpid(), "srun"))
      std::ranges::move(host::files_written_by(srun), std::inserter(outputs_, outputs_.end()));
  }

  [[nodiscard]] bool has_cancelled_step() const {
    constexpr std::int64_t kMostBytes = 4 << 20;
    if (launch_.slurm_number.empty()) return false;
    // With --error, Slurm's line goes to that file, and srun's own errors to the log.
    const auto log = host::read_end(launch_.log, kMostBytes);
    return slurm::shows_cancelled_step(log, launch_.slurm_number) ||
           std::ranges::any_of(outputs_, [&](const std::string& file) {
             return file != launch_.log && host::stamp_of(file) &&
                    slurm::shows_cancelled_step(host::read_end(file, kMostBytes) + log, launch_.slurm_number);
           });
  }

 private:
  const Launch& launch_;
  std::set<std::string> outputs_;
  Time next_look_;
};

}  // namespace

void become_supervisor() {
  static host::Pipe wake;
  wake = host::make_pipe(O_NONBLOCK);  // Anew in a forked worker.
  wake_reader = wake.read_end.get();
  wake_writer = wake.write_end.get();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGUSR1, SIGUSR2}) ::sigaction(signal, &action, nullptr);
}

const std::atomic<bool>& stop_flag() { return stopping; }
void request_stop() {
  stopping = true;
  on_signal(SIGCHLD);
}

void renew_stop_flag() {
  stopping = false;
  if (was_signalled) stopping = true;
}

void note_wait(Time waited) {
  if (waited > 2 * kSecond) suspended += waited;
}

void wait_for_signal(Time longest) {
  pollfd wake{wake_reader, POLLIN, 0};
  std::array<char, 256> drained{};
  const Time before = host::now();
  if (::poll(&wake, 1, static_cast<int>(std::clamp<Time>(longest, 0, kSecond))) > 0) {
    [[maybe_unused]] const auto count = ::read(wake.fd, drained.data(), drained.size());
  }
  note_wait(host::now() - before);
}

Time time_suspended() { return suspended; }

Exit supervise(const Launch& launch) {
  std::filesystem::current_path(launch.work_dir);
  const auto earlier_kills = host::memory_kills();
  const pid_t script =
      host::start_command({.argv = launch.argv, .set = launch.variables}, launch.log, host::Session::same);
  Exit exit;
  std::optional<int> status;
  bool has_called = launch.last_call.empty();
  StepWatch steps(launch);
  const Time started = host::now() - suspended;
  std::optional<Leftovers> leftovers;
  try {
    const auto goes_on = [&] {
      if (!leftovers) {
        const bool has_children = reap_children(script, status);
        exit.status = status.value_or(-1);
        if (!has_children || !status) return has_children && exit.cause == Exit::Cause::own;
        leftovers.emplace(launch, started, host::now() - suspended);
      }
      return exit.cause == Exit::Cause::own && leftovers->are_awaited(host::now() - suspended, exit);
    };
    for (StallWatch watch(launch); goes_on();) {
      wait_for_signal(leftovers ? kMoment : kSecond / 2);
      const auto now = host::now() - suspended;  // Slurm does not count that time either.
      if (launch.warn_at && now >= *launch.warn_at && !std::exchange(exit.was_warned, true)) {
        warn(launch);
        if (leftovers) leftovers->renew_patience(now);
      }
      if (launch.last_call_at && now >= *launch.last_call_at && !std::exchange(has_called, true))
        start_aside({.argv = launch.last_call}, launch);
      steps.look(now);
      if (watch.has_stalled(now) && (!leftovers || leftovers->are_surely_at_work())) exit.cause = Exit::Cause::stall;
      if ((launch.wall_at && now >= *launch.wall_at) || (launch.is_over && launch.is_over()))
        exit.cause = Exit::Cause::wall;
      if (stopping) exit.cause = Exit::Cause::stopped;
    }
  } catch (const std::exception&) {
    end_descendants(script, status);
    throw;
  }
  // Before stint ends a step that the script has left running, which Slurm reports alike.
  exit.has_cancelled_step = exit.status == 0 && steps.has_cancelled_step();
  exit.is_quiet = end_descendants(script, status);
  if (!leftovers) exit.status = status.value_or(-1);
  exit.ran_out_of_memory = exit.status != 0 && !launch.slurm_number.empty() && host::memory_kills() > earlier_kills;
  return exit;
}

}  // namespace stint::runner
