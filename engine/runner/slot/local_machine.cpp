#include "engine/runner/slot/local_machine.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "engine/runner/files/file_defects.hpp"
#include "engine/runner/slot/spread_hashing.hpp"
#include "engine/runner/slot/supervisor.hpp"
#include "host/descriptor.hpp"
#include "host/machine.hpp"
#include "host/process.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {

// Probes with a real write, since statvfs does not show a user's quota.
bool LocalMachine::takes_file(const host::Path& folder, std::size_t bytes) {
  const auto probe = folder / (".stint-" + host::random_hex(12));
  int error_number = 0;
  try {
    host::Descriptor file(probe, O_WRONLY | O_CREAT | O_EXCL);
    file.write(std::string(bytes, 'x'));
    file.close();
  } catch (const host::SystemFailure& error) {
    error_number = error.number;
  }
  ::unlink(probe.c_str());
  return error_number != ENOSPC && error_number != EDQUOT;
}

Time LocalMachine::now() { return host::now(); }
Time LocalMachine::time_suspended() { return runner::time_suspended(); }
bool LocalMachine::is_stopping() { return stop_flag(); }

Exit LocalMachine::run(const Launch& launch) {
  is_linked_folder_.clear();
  return supervise(launch);
}

void LocalMachine::sleep(Time span) {
  for (const auto until = now() + span; !is_stopping() && now() < until;) wait_for_signal(until - now());
}

void LocalMachine::set_heartbeat(Time interval, std::function<bool()> beat) {
  heartbeat_.reset();
  if (!beat) return;
  heartbeat_.emplace(std::chrono::milliseconds(interval), [beat = std::move(beat)] {
    if (!beat()) request_stop();
  });
}

Strings LocalMachine::hash_files(const std::vector<host::Path>& paths) {
  auto hashes = transfer::sha256_of_files(paths, transfer::Reading::synced, &stop_flag());
  if (is_stopping()) throw Stopped();
  return hashes;
}

std::optional<SpreadHashes> LocalMachine::hash_on_nodes(const std::vector<journal::FileRecord>& files) {
  return is_stopping() ? std::nullopt : hash_spread(files, nodes_, runner_);
}

std::string LocalMachine::hash_start(const host::Path& path, std::int64_t bytes) {
  return transfer::sha256_of_start(path, bytes);
}

std::optional<std::string> LocalMachine::defect_of(const host::Path& path, const host::Path& like) {
  return defect_of_file(path, like);
}

std::set<std::string> LocalMachine::files_being_written() { return host::files_being_written(); }

// The tracker's folder needs no sync: if it is lost, the attempt counts as untracked.
bool LocalMachine::make_log_folder(const host::Path& path) { return ::mkdir(path.c_str(), ACCESSPERMS) == 0; }

// The fast path, for a folder with only this node's log.
bool LocalMachine::remove_log_folder(const host::Path& path) {
  ::unlink((path / (host::host_name() + ".log")).c_str());
  return ::rmdir(path.c_str()) == 0 || errno == ENOENT;
}

void LocalMachine::remove_empty_folder(const host::Path& path) { ::rmdir(path.c_str()); }

bool LocalMachine::is_old_behind_link(const host::Path& base, const host::Path& path, std::int64_t since_ns) {
  const auto folder = path.parent_path();
  const auto [known, is_new] = is_linked_folder_.try_emplace(folder);
  if (is_new) {
    const auto rest = path_below(folder, base);
    for (auto step = folder; step.has_relative_path() && !(rest && path_below(base, step)); step = step.parent_path())
      known->second = known->second || !host::link_of(step).empty();
  }
  struct stat file {};
  return known->second && ::lstat(path.c_str(), &file) == 0 &&
         file.st_ctim.tv_sec * 1'000'000'000 + file.st_ctim.tv_nsec < since_ns;
}

std::optional<host::Path> LocalMachine::find_full(const std::vector<host::Path>& folders) {
  for (const auto& folder : folders) {
    if (!takes_file(folder, kProbeBytes)) return folder;
  }
  return std::nullopt;
}

void LocalMachine::append(const host::Path& log, const std::string& text) {
  host_.confirm();
  host::Descriptor(log, O_WRONLY | O_CREAT | O_APPEND).write(text);
}

void LocalMachine::kill_marked(const std::string& variable) {
  for (int round = 0; round < 100; ++round) {
    const auto marked = host::processes_marked(variable);
    if (marked.empty()) return;
    for (const auto& process : marked) host::send_signal(process, SIGKILL);
    sleep(50);
  }
}

}  // namespace stint::runner
