#pragma once

#include <mutex>

#include "engine/runner/pool/spares.hpp"
#include "engine/runner/slot/local_machine.hpp"
#include "host/descriptor.hpp"

namespace stint::runner {

// Messages from a worker to its pool. The pool grants the cores by sending kWantsCores back.
inline constexpr char kWantsCores = 'w';
inline constexpr char kCoresFree = 'f';

void send(const host::Descriptor& socket, std::string_view message);

// This node, for a process that runs thousands of short jobs, and shares the cores with others like it.
class WorkerMachine : public LocalMachine {
 public:
  explicit WorkerMachine(const host::Descriptor& socket) : socket_(socket) {}

  void begin_job() { waited_.reset(); }

  Exit run(const Launch& launch) override;
  void set_heartbeat(Time interval, std::function<bool()> beat) override;
  bool has_room_for_bytes(const std::vector<host::Path>& folders) override;
  void write_script(const host::Path& path, std::string_view text) override;
  void discard(const host::Path& file) override;
  bool make_log_folder(const host::Path& path) override;
  bool remove_log_folder(const host::Path& path) override;

 private:
  const host::Descriptor& socket_;
  std::optional<Time> waited_;  // How long the job waited for its cores. Empty until it has them.
  Time probed_ = 0;
  Spares spares_;
  std::mutex mutex_;  // For the next three.
  std::function<bool()> beat_;
  Time next_beat_ = 0;
  Time interval_ = 0;
  std::optional<host::Ticker> ticker_;
};

}  // namespace stint::runner
