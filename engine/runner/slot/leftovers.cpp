#include "engine/runner/slot/leftovers.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "host/descriptor.hpp"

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
                      .after_script = now - ended_,
                      .program = host::program_of(ended.si_pid),
                      .overlaps = overlapping_.contains(ended.si_pid)};
    leftover.status = host::reap(ended.si_pid).value_or(0);
    const bool was_ended_here = helpers_ended_ && !filters_.contains(ended.si_pid);
    if (exit.status != 0 || !launch_.results || was_ended_here || !has_failed(leftover, use_)) continue;
    exit.status = leftover.status;
    exit.failed_leftover = leftover.program;
    return false;
  }
}

std::vector<Leftovers::Family> Leftovers::families() const {
  const auto heads = host::children_of(::getpid());
  std::vector<Family> found;
  for (const auto& head : heads) {
    found.push_back(
        {head, host::descendants_of(head.pid), helpers_ended_ ? filters_.contains(head.pid) : is_filter(head, heads)});
    // Parents come first, so that a shell is ended before it can report its child's end into a result.
    found.back().all.insert(found.back().all.begin(), head);
  }
  return found;
}

// The regular files that the family has open for writing, other than the job's log.
Strings Leftovers::files_of(const Family& family) const {
  Strings files;
  for (const auto& process : family.all)
    std::ranges::move(host::files_written_by(process.pid), std::back_inserter(files));
  std::erase_if(files, [&](const std::string& file) {
    std::error_code unseen;
    return !std::filesystem::is_regular_file(file, unseen) || std::filesystem::equivalent(file, launch_.log, unseen);
  });
  return files;
}

void Leftovers::add_activity(const Family& family, Time now, Signs& signs) {
  constexpr std::int64_t kBytesPerMillisecond = 64;
  host::Usage usage;
  bool has_step = false;
  bool overlaps = false;
  for (const auto& process : family.all) {
    const auto own = host::usage_of(process.pid);
    usage = {usage.cpu + own.cpu, usage.bytes_written + own.bytes_written};
    if (host::program_of(process.pid) != "srun") continue;
    has_step = true;
    overlaps = overlaps || std::ranges::count(host::arguments_of(process.pid), "--overlap") > 0;
  }
  if (overlaps) overlapping_.insert(family.head.pid);
  const auto before = std::exchange(usages_.try_emplace(family.head.pid, usage).first->second, usage);
  const auto written = usage.bytes_written - before.bytes_written;
  const bool is_last = was_started_last(family.head.pid, now);
  has_written_ = has_written_ || written > 0;
  // If SEAL lists no files, whatever the process writes may be a result.
  if (written > 0 && is_last && !signs.lists_results) worked_ = now;
  const Time interval = now - looked_;
  if (!has_step && usage.cpu - before.cpu <= interval / 5 && written <= interval * kBytesPerMillisecond) return;
  signs.only_overlaps = overlaps && (signs.only_overlaps || !signs.is_active);
  signs.is_active = true;
  signs.is_active_and_last = signs.is_active_and_last || is_last;
}

void Leftovers::look(Time now) {
  auto results = launch_.results();
  Signs signs{.lists_results = results.are_listed, .has_all_results = results.are_all_there};
  const auto all = families();
  open_result_.clear();
  open_files_.clear();
  programs_.clear();
  filters_.clear();
  for (const auto& family : all) {
    if (family.is_filter) filters_.insert(family.head.pid);
    // A filter only passes on what the helpers print, until they have been ended.
    if (family.is_filter != helpers_ended_.has_value()) {
      for (const auto& file : files_of(family)) results.paths.erase(file);
      continue;
    }
    for (auto& file : files_of(family)) {
      if (results.paths.contains(file)) open_result_ = file;
      open_files_.insert(std::move(file));
    }
    programs_.insert(host::program_of(family.head.pid));
    add_activity(family, now, signs);
  }
  signs.holds_result = !open_result_.empty();
  signs.writes = has_written_ || !open_files_.empty();
  decltype(stamps_) stamps;
  for (const auto& path : results.paths) stamps[path] = host::stamp_of(path);
  const bool have_changed = std::exchange(stamps_, stamps) != stamps && looked_ != 0;
  patience_ = patience_with(signs, duration_);
  if (have_changed || !patience_) worked_ = now;
  use_ = have_changed || signs.holds_result || use_ == ResultsUse::in_use ? ResultsUse::in_use
         : signs.has_all_results                                          ? ResultsUse::done
                                                                          : ResultsUse::unknown;
  looked_ = now;
}

// If the job times out during the wait, this line is all that explains why.
void Leftovers::tell_of_wait() const {
  const auto line = fmt::format("stint: the script has exited 0; waiting for what it left running: {}\n",
                                join(Strings(programs_.begin(), programs_.end()), ", "));
  try {
    (launch_.log.empty() ? host::Descriptor(::dup(STDOUT_FILENO)) : host::Descriptor(launch_.log, O_WRONLY | O_APPEND))
        .write(line);
  } catch (const Failure&) {  // A full disk shows when the files are sealed.
    return;
  }
}

void Leftovers::end_helpers(Time now) const {
  for (const auto& family : families()) {
    for (const auto& process : family.is_filter ? std::vector<host::Process>{} : family.all)
      host::send_signal(process, now - helpers_ended_.value_or(now) < 2 * kSecond ? SIGTERM : SIGKILL);
  }
}

bool Leftovers::are_awaited(Time now, Exit& exit) {
  if (!reap(now, exit)) return false;
  // A filter of the output needs this moment also after a failure.
  if (now < next_look_) return true;
  if (exit.status != 0 || !launch_.results) return false;
  next_look_ = now + kSecond;
  look(now);
  if (now - ended_ > kSecond && !std::exchange(has_told_, true)) tell_of_wait();
  if (helpers_ended_) end_helpers(now);
  // A helper must not hold finished results up until the warning or the wall.
  const auto is_near = [&](std::optional<Time> end) { return end && now + 4 * kSecond >= *end; };
  const bool is_late = use_ == ResultsUse::done && !helpers_ended_ && now - ended_ > kSecond &&
                       (is_near(launch_.warn_at) || is_near(launch_.last_call_at));
  if (!patience_ || (!is_late && now - worked_ < *patience_)) return true;
  exit.abandoned_result = open_result_;
  exit.helpers.insert(programs_.begin(), programs_.end());
  exit.helpers_files.insert(open_files_.begin(), open_files_.end());
  if (has_written_) exit.helpers_wrote_until = host::now();
  if (helpers_ended_ || filters_.empty() || !open_result_.empty()) return false;
  // The filters have yet to write what they hold, and do so at the end of their input.
  helpers_ended_ = worked_ = now;
  end_helpers(now);
  return true;
}

}  // namespace stint::runner
