#include "engine/runner/slot/leftovers.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

namespace stint::runner {
namespace {

// As after `exec > >(tee log)`: it reads what later processes print, and so lives as long as they do.
bool is_filter(const host::Process& head, const std::vector<host::Process>& heads) {
  const auto input = host::target_of(head.pid, STDIN_FILENO);
  return input.starts_with("pipe:") && std::ranges::any_of(heads, [&](const host::Process& other) {
           return std::pair(other.start_ticks, other.pid) > std::pair(head.start_ticks, head.pid) &&
                  (host::target_of(other.pid, STDOUT_FILENO) == input ||
                   host::target_of(other.pid, STDERR_FILENO) == input);
         });
}

}  // namespace

bool Leftovers::was_started_last(pid_t pid, Time now) const { return host::age_of(pid) - (now - ended_) < kSecond; }

// False if none is left, or one has failed.
bool Leftovers::reap(Time now, Exit& exit) const {
  for (;;) {
    siginfo_t ended{};
    if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
    if (ended.si_pid == 0) return true;
    Leftover leftover{.was_signalled = ended.si_code != CLD_EXITED,
                      .was_started_last = was_started_last(ended.si_pid, now),
                      .after_script = now - ended_};
    auto program = host::program_of(ended.si_pid);
    leftover.status = host::reap(ended.si_pid).value_or(0);
    if (exit.status != 0 || !launch_.results || !has_failed(leftover, were_results_in_use_)) continue;
    exit.status = leftover.status;
    exit.failed_leftover = std::move(program);
    return false;
  }
}

bool Leftovers::is_active(const Family& family, Time interval) {
  constexpr std::int64_t kBytesPerMillisecond = 64;
  host::Usage usage;
  for (const auto& process : family.all) {
    if (host::program_of(process.pid) == "srun") return true;
    const auto own = host::usage_of(process.pid);
    usage = {usage.cpu + own.cpu, usage.bytes_written + own.bytes_written};
  }
  const auto before = std::exchange(usages_.try_emplace(family.head.pid, usage).first->second, usage);
  return usage.cpu - before.cpu > interval / 5 ||
         usage.bytes_written - before.bytes_written > interval * kBytesPerMillisecond;
}

void Leftovers::look(Time now) {
  auto results = launch_.results();
  Signs signs{.lists_results = results.are_listed, .has_all_results = results.are_all_there};
  const auto log = host::target_of(::getpid(), STDOUT_FILENO);
  const auto heads = host::children_of(::getpid());
  open_result_.clear();
  open_files_.clear();
  programs_.clear();
  for (const auto& head : heads) {
    Family family{head, host::descendants_of(head.pid)};
    family.all.push_back(head);
    const bool filters = is_filter(head, heads);
    for (const auto& process : family.all) {
      for (auto& file : host::files_written_by(process.pid)) {
        if (filters) results.paths.erase(file);
        std::error_code unseen;
        if (filters || file == log || !std::filesystem::is_regular_file(file, unseen) ||
            std::filesystem::equivalent(file, launch_.log, unseen))
          continue;
        if (results.paths.contains(file)) open_result_ = file;
        open_files_.insert(std::move(file));
      }
    }
    if (filters) continue;
    programs_.insert(host::program_of(head.pid));
    if (!is_active(family, now - looked_)) continue;
    signs.is_active = true;
    signs.is_active_and_last = signs.is_active_and_last || was_started_last(head.pid, now);
  }
  signs.holds_result = !open_result_.empty();
  signs.holds_file = !open_files_.empty();
  decltype(stamps_) stamps;
  for (const auto& path : results.paths) stamps[path] = host::stamp_of(path);
  const bool have_changed = std::exchange(stamps_, stamps) != stamps && looked_ != 0;
  were_results_in_use_ = were_results_in_use_ || have_changed || signs.holds_result;
  patience_ = patience_with(signs, duration_);
  if (have_changed || !patience_) worked_ = now;
  are_results_done_ = patience_ && signs.has_all_results && !signs.holds_result && !were_results_in_use_;
  looked_ = now;
}

bool Leftovers::are_awaited(Time now, Exit& exit) {
  if (!reap(now, exit)) return false;
  // A filter of the output needs this moment also after a failure.
  if (now < next_look_) return true;
  if (exit.status != 0 || !launch_.results) return false;
  next_look_ = now + kSecond;
  look(now);
  // A helper must not hold finished results up until the warning or the wall.
  const auto is_near = [&](std::optional<Time> end) { return end && now + 2 * kSecond >= *end; };
  const bool is_late =
      are_results_done_ && now - ended_ > kSecond && (is_near(launch_.warn_at) || is_near(launch_.last_call_at));
  if (!is_late && (!patience_ || now - worked_ < *patience_)) return true;
  exit.abandoned_result = open_result_;
  exit.helpers = programs_;
  exit.helpers_files = open_files_;
  return false;
}

}  // namespace stint::runner
