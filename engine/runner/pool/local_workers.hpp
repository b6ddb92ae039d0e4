#pragma once

#include <sys/types.h>

#include <deque>
#include <list>

#include "engine/runner/pool/pool.hpp"
#include "engine/runner/slot/local_machine.hpp"
#include "host/descriptor.hpp"

namespace stint::runner {

// Forks a worker whenever none is idle, and gives each job its part of the node.
class LocalWorkers : public Workers {
 public:
  LocalWorkers(journal::Layout layout, Slot slot, std::int64_t cpus);
  LocalWorkers(const LocalWorkers&) = delete;
  LocalWorkers& operator=(const LocalWorkers&) = delete;
  // Waits for the workers.
  ~LocalWorkers() override;

  [[nodiscard]] std::int64_t gpus() const { return std::ssize(gpu_users_); }
  void start(const Slot& inner, const journal::Share& share) override;
  std::optional<News> wait(Time longest) override;

 private:
  struct Worker {
    pid_t pid = 0;
    host::Descriptor socket;
    std::string job;  // Empty while it is idle.
    std::int64_t cpus = 0;
    bool has_cores = false;
  };

  Worker& idle_worker();
  void grant_cores();
  Strings variables_for(const std::string& job, const journal::Share& share);
  std::string host_file(std::int64_t tasks);

  journal::Layout layout_;
  Slot slot_;
  std::int64_t free_cpus_;
  std::list<Worker> workers_;
  std::deque<Worker*> awaiting_cores_;                      // Their jobs are prepared, and start in this order.
  std::vector<std::pair<std::string, Strings>> gpu_lists_;  // Each variable that names the GPUs, with its items.
  Strings gpu_users_;                                       // For each GPU, the job that has it.
  std::map<std::int64_t, std::string> host_files_;
  bool has_passed_on_stop_ = false;
};

}  // namespace stint::runner
