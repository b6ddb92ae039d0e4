#include "engine/runner/pool/local_workers.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "engine/runner/pool/pooled_job.hpp"
#include "engine/runner/pool/worker_machine.hpp"
#include "engine/runner/slot/supervisor.hpp"
#include "host/machine.hpp"

namespace stint::runner {
namespace {

constexpr char kFirstResult = '0';

std::string message_for(const Slot& inner, bool starts_steps, const Strings& variables) {
  return fmt::format("{} {} {} {} {} {} {}\n{}", inner.first_job, inner.turn.batch, inner.turn.number, inner.seconds,
                     inner.claim.queued, inner.claim.cores, starts_steps ? 1 : 0, join(variables, "\n"));
}

Slot slot_in(std::string_view message, Slot slot) {
  slot.variables = words(message, "\n");
  const auto fields = words(slot.variables.at(0));
  const auto number = [&](std::size_t at) { return parse_integer(fields.at(at)).value_or(0); };
  slot.variables.erase(slot.variables.begin());
  slot.first_job = fields.at(0);
  slot.turn = {static_cast<int>(number(1)), static_cast<int>(number(2))};
  slot.seconds = number(3);
  slot.claim.queued = number(4);
  slot.claim.cores = static_cast<int>(number(5));
  slot.claim.is_packed = true;
  if (number(6) != 0) slot.node_log.clear();
  return slot;
}

void serve(const host::Descriptor& socket, const journal::Layout& layout, const Slot& slot) {
  constexpr Time kCopyEvery = 2 * kSecond;
  become_supervisor();
  WorkerMachine machine(socket);
  journal::Ledger ledger(machine.host(), layout);
  machine.host().serve(layout, slot.token);
  std::string message(std::size_t{1} << 14U, '\0');
  for (Time copied = machine.now();;) {
    pollfd input{socket.get(), POLLIN, 0};
    const bool has_input = ::poll(&input, 1, kCopyEvery) > 0;
    if (machine.now() - copied >= kCopyEvery) {
      ledger.copy_gathered_journals();
      copied = machine.now();
    }
    if (!has_input) continue;
    const auto size = ::recv(socket.get(), message.data(), message.size(), 0);
    if (size <= 0) return ledger.copy_gathered_journals();
    renew_stop_flag();
    const auto inner = slot_in({message.data(), static_cast<std::size_t>(size)}, slot);
    machine.begin_job();
    const auto result = run_pooled(machine, ledger, inner);
    send(socket, std::string(1, static_cast<char>(kFirstResult + static_cast<int>(result))));
  }
}

}  // namespace

LocalWorkers::LocalWorkers(journal::Layout layout, Slot slot, std::int64_t cpus)
    : layout_(std::move(layout)), slot_(std::move(slot)), free_cpus_(cpus) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"}) {
    const auto items = words(host::environment_value(name), ",");
    if (items.empty() || items[0] == "NoDevFiles") continue;
    gpu_users_.resize(gpu_lists_.empty() ? items.size() : std::min(items.size(), gpu_users_.size()));
    gpu_lists_.emplace_back(name, items);
  }
  // They describe the whole pool, or the step that this process is, and would mislead a job's own srun.
  for (const auto& variable : host::environment()) {
    for (const char* start : {"SLURM_NTASKS_PER_", "SLURM_TASKS_PER_NODE=", "SLURM_TRES_PER_TASK=", "SLURM_GPUS",
                              "SLURM_CPU_BIND", "SLURM_STEP", "SRUN_CPUS_PER_TASK=", "SLURM_DISTRIBUTION="}) {
      if (variable.starts_with(start)) ::unsetenv(split(variable, '=')[0].c_str());
    }
  }
}

LocalWorkers::~LocalWorkers() {
  for (auto& worker : workers_) ::shutdown(worker.socket.get(), SHUT_WR);
  for (const auto& worker : workers_) ::waitpid(worker.pid, nullptr, 0);
  for (const auto& [tasks, file] : host_files_) ::unlink(file.c_str());
}

LocalWorkers::Worker& LocalWorkers::idle_worker() {
  if (const auto idle = std::ranges::find(workers_, "", &Worker::job); idle != workers_.end()) return *idle;
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) host::throw_errno("make", "a socket");
  host::Descriptor own(ends[0]);
  const host::Descriptor other(ends[1]);
  std::fflush(nullptr);
  const pid_t pid = ::fork();
  if (pid < 0) host::throw_errno("start", "a worker");
  if (pid > 0) return workers_.emplace_back(Worker{pid, std::move(own)});
  try {
    own.close();
    workers_.clear();
    serve(other, layout_, slot_);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stint: %s\n", error.what());
  }
  ::_exit(0);
}

// A SLURM_HOSTFILE that keeps a job's own srun on this node, where its cores are.
std::string LocalWorkers::host_file(std::int64_t tasks) {
  auto& file = host_files_[tasks];
  const auto node = host::environment_value("SLURMD_NODENAME");
  if (file.empty()) {
    file = fmt::format("{}.{}.{}", layout_.slot_log(slot_.token).string(), node, tasks);
    host::write_file(file, join(Strings(static_cast<std::size_t>(tasks), node), "\n") + "\n", host::Durability::cached);
  }
  return file;
}

Strings LocalWorkers::variables_for(const std::string& job, const journal::Share& share) {
  Strings variables{"SLURM_JOB_NUM_NODES=1",
                    "SLURM_NNODES=1",
                    "SLURM_OVERLAP=1",
                    "SLURM_CPU_BIND=none",
                    fmt::format("SLURM_NTASKS={}", share.tasks),
                    fmt::format("SLURM_NPROCS={}", share.tasks),
                    fmt::format("SLURM_CPUS_PER_TASK={}", share.threads),
                    fmt::format("SLURM_CPUS_ON_NODE={}", share.cores),
                    "SLURM_HOSTFILE=" + host_file(share.tasks)};
  if (host::environment_value("OMP_NUM_THREADS").empty())
    variables.push_back(fmt::format("OMP_NUM_THREADS={}", share.threads));
  std::vector<std::size_t> gpus;
  for (std::size_t gpu = 0; gpu < gpu_users_.size() && std::ssize(gpus) < share.gpus; ++gpu) {
    if (gpu_users_[gpu].empty()) gpu_users_[gpus.emplace_back(gpu)] = job;
  }
  for (const auto& [name, items] : gpu_lists_) {
    Strings own;
    for (const auto gpu : gpus) own.push_back(items[gpu]);
    variables.push_back(name + "=" + join(own, ","));
  }
  return variables;
}

void LocalWorkers::start(const Slot& inner, const journal::Share& share) {
  auto& worker = idle_worker();
  send(worker.socket, message_for(inner, share.tasks > 1, variables_for(inner.first_job, share)));
  worker.job = inner.first_job;
  worker.cpus = share.cores;
}

void LocalWorkers::grant_cores() {
  for (; !awaiting_cores_.empty() && awaiting_cores_.front()->cpus <= free_cpus_; awaiting_cores_.pop_front()) {
    free_cpus_ -= awaiting_cores_.front()->cpus;
    awaiting_cores_.front()->has_cores = true;
    send(awaiting_cores_.front()->socket, {&kWantsCores, 1});
  }
}

std::optional<Workers::News> LocalWorkers::wait(Time longest) {
  if (stop_flag() && !std::exchange(has_passed_on_stop_, true)) {
    for (const auto& worker : workers_) ::kill(worker.pid, SIGTERM);
  }
  std::vector<pollfd> sockets;
  for (const auto& worker : workers_) sockets.push_back({worker.socket.get(), POLLIN, 0});
  const Time before = host::now();
  const int count = ::poll(sockets.data(), sockets.size(), static_cast<int>(longest));
  note_wait(host::now() - before);
  if (count <= 0) return std::nullopt;

  const auto worker =
      std::next(workers_.begin(),
                std::ranges::find_if(sockets, [](const pollfd& each) { return each.revents != 0; }) - sockets.begin());
  News news{worker->job};
  char said = 0;
  const bool is_alive = ::recv(worker->socket.get(), &said, 1, 0) > 0;
  if (is_alive && said == kWantsCores) {
    awaiting_cores_.push_back(&*worker);
    grant_cores();
    return wait(0);
  }
  std::ranges::replace(gpu_users_, news.job, std::string());
  if (std::exchange(worker->has_cores, false)) free_cpus_ += worker->cpus;
  std::erase(awaiting_cores_, &*worker);
  if (!is_alive) {
    // The worker has died. A later pool ends its open attempt.
    ::waitpid(worker->pid, nullptr, 0);
    workers_.erase(worker);
    news.result = Children::Result::declined;
  } else if (said != kCoresFree) {
    news.result = static_cast<Children::Result>(said - kFirstResult);
    worker->job.clear();
  }
  grant_cores();
  return news.job.empty() ? std::nullopt : std::optional(std::move(news));
}

}  // namespace stint::runner
