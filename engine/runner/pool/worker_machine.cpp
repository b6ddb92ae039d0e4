#include "engine/runner/pool/worker_machine.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/runner/slot/supervisor.hpp"
#include "host/machine.hpp"

namespace stint::runner {

void send(const host::Descriptor& socket, std::string_view message) {
  ::send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

WorkerMachine::~WorkerMachine() {
  if (!spare_folder_.empty()) ::rmdir(spare_folder_.c_str());
}

// Before and after a short script, a job mostly waits for the disk, so another may have the cores meanwhile.
Exit WorkerMachine::run(const Launch& launch) {
  if (!waited_) {
    const Time asked = now();
    send(socket_, {&kWantsCores, 1});
    char answer = 0;
    if (::recv(socket_.get(), &answer, 1, 0) <= 0 || is_stopping()) throw Stopped();
    waited_ = now() - asked;
  }
  auto own = launch;
  for (auto* time : {&own.wall_at, &own.warn_at, &own.last_call_at}) {
    if (*time) **time += *waited_;
  }
  const Time started = now();
  auto exit = LocalMachine::run(own);
  if (launch.results && now() - started < 2 * kSecond) send(socket_, {&kCoresFree, 1});
  return exit;
}

// One thread serves all of its jobs, since many end sooner than a thread would start.
void WorkerMachine::set_heartbeat(Time interval, std::function<bool()> beat) {
  {
    const std::scoped_lock lock(mutex_);
    std::tie(beat_, next_beat_, interval_) = std::tuple(std::move(beat), now() + interval, interval);
  }
  if (ticker_) return;
  ticker_.emplace(std::chrono::milliseconds(kSecond / 4), [this] {
    const std::scoped_lock lock(mutex_);
    if (!beat_ || now() < next_beat_) return;
    next_beat_ = now() + interval_;
    if (!beat_()) request_stop();
  });
}

// A disk that has just refused a write has no room for the small probe either.
std::optional<host::Path> WorkerMachine::find_full(const std::vector<host::Path>& folders) {
  if (std::abs(now() - probed_) < kSecond) return find_without_room(folders, std::size_t{16} << 10U);
  auto full = LocalMachine::find_full(folders);
  if (!full) probed_ = now();
  return full;
}

// A rename costs a tenth of making and removing a folder.
bool WorkerMachine::make_log_folder(const host::Path& path) {
  const auto spare = std::exchange(spare_folder_, {});
  if (spare.empty()) return LocalMachine::make_log_folder(path);
  if (::rename(spare.c_str(), path.c_str()) == 0) return ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0;
  ::rmdir(spare.c_str());
  return LocalMachine::make_log_folder(path);
}

bool WorkerMachine::remove_log_folder(const host::Path& path) {
  struct stat status {};
  const auto spare = path.parent_path() / (".spare-" + host::random_hex(12));
  if (!spare_folder_.empty() || ::stat(path.c_str(), &status) != 0 || (status.st_mode & S_ISVTX) != 0 ||
      !host::list_folder(path).empty() || ::rename(path.c_str(), spare.c_str()) != 0)
    return LocalMachine::remove_log_folder(path);
  spare_folder_ = spare;
  return true;
}

}  // namespace stint::runner
