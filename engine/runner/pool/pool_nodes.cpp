#include "engine/runner/pool/pool_nodes.hpp"

#include <sys/wait.h>

#include <numeric>

#include "engine/runner/pool/local_workers.hpp"
#include "host/machine.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {
namespace {

// A node's last line, with the core-milliseconds of its jobs.
constexpr std::string_view kBusyMark = "stint: busy for ";

host::Path log_of(const journal::Layout& layout, const std::string& token, std::size_t node) {
  return layout.slot_log(fmt::format("{}_{}_0", token, node));
}

// Each node has a step of its own, since Slurm tells only a step's first node that it is about to end it. With %t in
// its name, that node writes the log itself, and so before it signals.
pid_t start_node(const journal::Layout& layout, const Slot& slot, const std::string& pool, std::size_t node, int cpus,
                 Time left) {
  auto log = replace_all(log_of(layout, slot.token, node).string(), "%", "%%");
  log.replace(log.rfind("_0.log"), 2, "_%t");
  host::Command command{.argv = {"srun",
                                 "--overlap",
                                 "--whole",
                                 "--nodes=1",
                                 "--ntasks=1",
                                 fmt::format("--relative={}", node),
                                 fmt::format("--cpus-per-task={}", cpus),
                                 "--cpu-bind=none",
                                 "--mpi=none",
                                 "--input=none",
                                 "--open-mode=append",
                                 "--output=" + log,
                                 "--error=" + log,
                                 layout.runner(),
                                 "pool-node",
                                 layout.root,
                                 slot.token,
                                 slot.first_job,
                                 std::to_string(left / kSecond),
                                 std::to_string(slot.claim.queued),
                                 pool,
                                 std::to_string(node),
                                 std::to_string(slot.job_billing)},
                        .drop = {"SLURM_NTASKS", "SLURM_NPROCS=", "SLURM_TRES_PER_TASK=", "SLURM_GPUS",
                                 "SLURM_CPUS_PER_TASK=", "SRUN_CPUS_PER_TASK=", "SLURM_DISTRIBUTION="}};
  // The step has one task, which needs the GPUs of all the pool's tasks on that node.
  const auto each = host::environment_value("SLURM_GPUS_PER_TASK");
  const auto type = each.substr(0, each.rfind(':') + 1);

  const auto tasks = slurm::cpus_by_node(host::environment_value("SLURM_TASKS_PER_NODE"));
  if (const auto gpus = parse_integer(each.substr(type.size())))
    command.argv.insert(command.argv.begin() + 1,
                        fmt::format("--gres=gpu:{}{}", type, *gpus * (node < tasks.size() ? tasks[node] : 1)));
  return host::start_command(command, {}, host::Session::same);
}

PoolEnd work(LocalMachine& machine, journal::Ledger& ledger, const Slot& slot, const std::string& pool,
             const std::vector<int>& cpus, std::size_t node) {
  auto own = slot;
  if (const auto name = host::environment_value("SLURMD_NODENAME"); !name.empty()) own.claim.nodes = name;
  LocalWorkers workers(ledger.layout, own, cpus.at(node));
  return run_pool_node(
      machine, ledger, workers, own,
      {pool, cpus.at(node), workers.gpus(), std::accumulate(cpus.begin(), cpus.end(), std::int64_t{0})});
}

std::vector<int> cpus_of_nodes() {
  const auto cpus = slurm::cpus_by_node(host::environment_value("SLURM_JOB_CPUS_PER_NODE"));
  return cpus.empty() ? std::vector{1} : cpus;
}

}  // namespace

void lead_pool(LocalMachine& machine, journal::Ledger& ledger, Slot slot, const std::string& pool) {
  ledger.post({.slot = slot.token, .has_begun_pool = true});
  const auto own = slot.is_unweighted
                       ? std::nullopt
                       : slurm::Client(machine.host()).look_up_self(slot.claim.slurm_id, slot.slurm_number);
  slot.job_billing = own ? own->billing : 0;
  slot.node_log = ledger.layout.slot_log(slot.token);

  const auto cpus = cpus_of_nodes();
  const Time left = slot.ends.value_or(slot.claim.started + slot.seconds * kSecond) - machine.now();
  std::vector<pid_t> others;
  for (std::size_t node = 1; node < cpus.size(); ++node)
    others.push_back(start_node(ledger.layout, slot, pool, node, cpus[node], left));

  auto end = work(machine, ledger, slot, pool, cpus, 0);
  for (std::size_t node = 1; node < cpus.size(); ++node) {
    while (::waitpid(others[node - 1], nullptr, 0) < 0 && errno == EINTR) continue;
    const auto log = log_of(ledger.layout, slot.token, node);
    const auto said = host::read_tail(log, 2);
    const auto fields = said.starts_with(kBusyMark) ? words(said.substr(kBusyMark.size())) : Strings{};
    if (fields.size() != 2) {
      end.has_left_work = true;
      continue;
    }
    end.busy_core_ms += parse_integer(fields[0]).value_or(0);
    end.has_left_work = end.has_left_work && fields[1] != "done";  // The last node to look has seen the most.
    host::remove_file(log);
  }
  fmt::print("stint: this pool has {}\n",
             end.busy_core_ms > 0 || end.why_idle.empty() ? "no more to run" : "nothing to run: " + end.why_idle);
  end_pool(machine, ledger, slot, end);
}

void serve_pool(LocalMachine& machine, journal::Ledger& ledger, Slot slot, const Strings& arguments) {
  const auto node = static_cast<std::size_t>(parse_integer(arguments.at(1)).value_or(0));
  slot.job_billing = parse_integer(arguments.at(2)).value_or(0);
  slot.node_log = log_of(ledger.layout, slot.token, node);
  const auto end = work(machine, ledger, slot, arguments.at(0), cpus_of_nodes(), node);
  fmt::print("{}{} {}\n", kBusyMark, end.busy_core_ms, end.has_left_work ? "left" : "done");
}

}  // namespace stint::runner
