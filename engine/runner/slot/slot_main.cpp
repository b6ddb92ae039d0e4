#include "engine/runner/slot/slot_main.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engine/runner/pool/pool_nodes.hpp"
#include "engine/runner/slot/local_children.hpp"
#include "engine/runner/slot/slot.hpp"
#include "engine/runner/slot/supervisor.hpp"
#include "host/machine.hpp"
#include "host/process.hpp"
#include "slurm_adapter/client.hpp"
#include "slurm_adapter/replies.hpp"

namespace stint::runner {
namespace {

// A job's script is no task of an array, though its slot may be.
std::string take_slurm_id() {
  const auto value = host::environment_value;
  if (value("SLURM_ARRAY_TASK_ID").empty()) return value("SLURM_JOB_ID");
  auto id = value("SLURM_ARRAY_JOB_ID") + "_" + value("SLURM_ARRAY_TASK_ID");
  for (const auto& variable : host::environment()) {
    if (variable.starts_with("SLURM_ARRAY_")) ::unsetenv(split(variable, '=')[0].c_str());
  }
  return id;
}

// The daemon hands on the partitions whose CPUs are hardware threads.
int allocated_cores() {
  const auto known = words(host::environment_value("STINT_CPUS_PER_CORE"));
  const auto own = std::ranges::find(known, host::environment_value("SLURM_JOB_PARTITION"));
  const auto threads = static_cast<int>(std::distance(own, known.end()) > 1 ? parse_integer(own[1]).value_or(1) : 1);
  return (slurm::allocated_cpus(host::environment()) + threads - 1) / threads;
}

std::optional<Time> granted_end(Time now) {
  const auto start = parse_integer(host::environment_value("SLURM_JOB_START_TIME"));
  const auto end = parse_integer(host::environment_value("SLURM_JOB_END_TIME"));
  if (!start || !end) return std::nullopt;
  // Both are by the controller's clock. A prolog may have taken some of the time.
  constexpr Time kLongestProlog = 600 * kSecond;
  return now + (*end - *start) * kSecond -
         std::clamp<Time>(now - *start * kSecond, 0, std::min(kLongestProlog, (*end - *start) * kSecond / 4));
}

void drop_misleading_variables() {
  ::unsetenv("SLURM_CLUSTERS");  // srun would ask for a new job there.
  // From Slurm 25.05, this holds the first component's CPUs, and srun dies in a component that has others.
  if (!host::environment_value("SLURM_HET_SIZE").empty() &&
      host::environment_value("SLURM_TRES_PER_TASK").starts_with("cpu"))
    ::unsetenv("SLURM_TRES_PER_TASK");
}

journal::Claim allocation(bool in_slurm) {
  if (!in_slurm) return {.user = host::user_name()};
  const auto value = host::environment_value;
  return {.slurm_id = take_slurm_id(),
          .nodes = value("SLURM_JOB_NODELIST"),
          .cores = allocated_cores(),
          .user = value("SLURM_JOB_USER"),
          .account = value("SLURM_JOB_ACCOUNT"),
          .partition = value("SLURM_JOB_PARTITION")};
}

}  // namespace

int run_as_slot(LocalMachine& machine, const Strings& arguments) {
  become_supervisor();
  journal::Ledger ledger(machine.host(), {arguments[1]});
  machine.host().serve(ledger.layout, arguments[2]);
  Slot slot{arguments[2], arguments[3], parse_integer(arguments[4]).value_or(0),
            allocation(arguments[0] != "local-slot"), host::environment_value("SLURM_JOB_ID")};
  slot.claim.started = machine.now();
  slot.job_cores = slot.claim.cores;
  if (arguments[0] != "local-slot") drop_misleading_variables();
  const bool is_whole_job = arguments[0] == "slot" || arguments[0] == "pack" || arguments[0] == "pool";
  if (is_whole_job) slot.ends = granted_end(slot.claim.started);
  if (is_whole_job && !slot.ends && !host::environment_value("STINT_MAY_GET_LESS_TIME").empty()) {
    const auto left = slurm::Client(machine.host()).seconds_left(slot.claim.slurm_id);
    // If Slurm does not say how much is left, assume only the minimum time that was asked for.
    slot.ends = machine.now() +
                left.value_or(parse_integer(host::environment_value("STINT_MAY_GET_LESS_TIME")).value_or(0)) * kSecond;
  }
  slot.is_unweighted =
      !host::environment_value("STINT_UNWEIGHTED").empty() && host::environment_value("SLURM_HET_SIZE").empty();
  slot.claim.queued = arguments.size() > 5 ? parse_integer(arguments[5]).value_or(0) : slot.claim.started;
  const auto cores = arguments.size() > 6 ? parse_integer(arguments[6]).value_or(1) : 1;
  if (arguments[0] == "pool" || arguments[0] == "pool-node") {
    arguments[0] == "pool" ? lead_pool(machine, ledger, slot, arguments.at(7))
                           : serve_pool(machine, ledger, slot, {arguments.begin() + 6, arguments.end()});
    return 0;
  }
  if (arguments[0] == "slot" && host::environment_value("SLURM_HET_SIZE").empty())
    machine.spread_over(static_cast<int>(parse_integer(host::environment_value("SLURM_JOB_NUM_NODES")).value_or(1)),
                        ledger.layout.runner());
  if (arguments[0] == "pack") {
    // Slurm counts in minutes, and the pack has just begun.
    if (slot.ends && !host::environment_value("STINT_MAY_GET_LESS_TIME").empty())
      slot.seconds = std::min(slot.seconds, (*slot.ends - slot.claim.started + 59 * kSecond) / (60 * kSecond) * 60);
    std::vector<Stretch> stretches;
    for (std::size_t at = 7; at + 1 < arguments.size(); at += 2)
      stretches.push_back({arguments[at], arguments[at + 1]});
    LocalChildren children(ledger.layout, cores);
    run_pack(machine, ledger, children, slot, cores, stretches);
    return 0;
  }
  slot.claim.is_packed = arguments[0] == "inner";
  if (slot.is_inner()) slot.claim.cores = static_cast<int>(cores);
  const auto note = run_slot(machine, ledger, slot);
  if (note.why_empty.empty()) {
    fmt::print("stint: this slot ran {}; its logs are in {}\n", note.job, ledger.layout.job(note.job).string());
  } else {
    fmt::print("stint: this slot has nothing {}to run: {}\n", slot.is_inner() ? "more " : "", note.why_empty);
  }
  if (slot.is_inner()) return LocalChildren::kFirstStatus + static_cast<int>(result_of(note, ledger));
  const auto record = ledger.recall(note.job);
  const auto& ending = record.last_attempt().ending;
  return !note.why_empty.empty() || record.seal || (ending && ending->outcome == journal::Outcome::continued) ? 0 : 1;
}

}  // namespace stint::runner
