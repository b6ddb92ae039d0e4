#pragma once

#include <mutex>

#include "engine/runner/slot/local_machine.hpp"
#include "host/descriptor.hpp"

namespace stint::runner {

// What a worker says during a job. The first is also the answer that lets it go on.
inline constexpr char kWantsCores = 'w';
inline constexpr char kCoresFree = 'f';

void send(const host::Descriptor& socket, std::string_view message);

// This node, for a process that runs thousands of short jobs, and shares the cores with others like it.
class WorkerMachine : public LocalMachine {
 public:
  explicit WorkerMachine(const host::Descriptor& socket) : socket_(socket) {}
  WorkerMachine(const WorkerMachine&) = delete;
  WorkerMachine& operator=(const WorkerMachine&) = delete;
  ~WorkerMachine() override;

  void begin_job() { waited_.reset(); }

  Exit run(const Launch& launch) override;
  void set_heartbeat(Time interval, std::function<bool()> beat) override;
  std::optional<host::Path> find_full(const std::vector<host::Path>& folders) override;
  bool make_log_folder(const host::Path& path) override;
  bool remove_log_folder(const host::Path& path) override;

 private:
  const host::Descriptor& socket_;
  std::optional<Time> waited_;  // For the job's cores, once it has them.
  Time probed_ = 0;
  host::Path spare_folder_;
  std::mutex mutex_;  // For the next three.
  std::function<bool()> beat_;
  Time next_beat_ = 0;
  Time interval_ = 0;
  std::optional<host::Ticker> ticker_;
};

}  // namespace stint::runner
