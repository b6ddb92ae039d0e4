#include "engine/runner/pool/worker_machine.hpp"

#include <sys/socket.h>

#include "engine/runner/slot/supervisor.hpp"

namespace stint::runner {

void send(const host::Descriptor& socket, std::string_view message) {
  ::send(socket.get(), message.data(), message.size(), MSG_NOSIGNAL);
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
  spares_.put_empty_file(launch.log);
  auto own = launch;
  for (auto* time : {&own.wall_at, &own.warn_at, &own.last_call_at}) {
    if (*time) **time += *waited_;
  }
  const Time started = now();
  auto exit = LocalMachine::run(own);
  if (launch.results && now() - started < 2 * kSecond) send(socket_, {&kCoresFree, 1});
  return exit;
}

// One heartbeat thread serves all of the worker's jobs, since many end sooner than a thread would start.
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

// A disk that has just refused a write has no room for a small probe either, so the large one is seldom needed.
bool WorkerMachine::has_room_for_bytes(const std::vector<host::Path>& folders) {
  constexpr std::size_t kSmallProbeBytes = std::size_t{16} << 10U;
  const bool is_large = std::abs(now() - probed_) >= kSecond;
  const auto bytes = is_large ? kProbeBytes : kSmallProbeBytes;
  const bool has_room = std::ranges::all_of(folders, [&](const host::Path& folder) {
    return spares_.takes_bytes(folder, bytes) || takes_file(folder, bytes);
  });
  if (is_large && has_room) probed_ = now();
  return has_room;
}

void WorkerMachine::write_script(const host::Path& path, std::string_view text) {
  if (!spares_.put_empty_file(path)) return LocalMachine::write_script(path, text);
  host().append_file(path, text, host::Durability::cached);
}

void WorkerMachine::discard(const host::Path& file) {
  host().confirm();
  if (!spares_.keep_file(file)) LocalMachine::discard(file);
}

bool WorkerMachine::make_log_folder(const host::Path& path) {
  return spares_.put_log_folder(path) || LocalMachine::make_log_folder(path);
}

bool WorkerMachine::remove_log_folder(const host::Path& path) {
  return spares_.keep_log_folder(path) || LocalMachine::remove_log_folder(path);
}

}  // namespace stint::runner
