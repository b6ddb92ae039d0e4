// The part of stint that runs inside a slot. The daemon and a job's script call it; people do not.
#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "engine/runner/attempt/archiving.hpp"
#include "engine/runner/attempt/branching.hpp"
#include "engine/runner/attempt/unfinished_work.hpp"
#include "engine/runner/calls/agent.hpp"
#include "engine/runner/calls/auditing.hpp"
#include "engine/runner/calls/fetching.hpp"
#include "engine/runner/calls/only_copies.hpp"
#include "engine/runner/calls/remote_calls.hpp"
#include "engine/runner/doctor/doctor.hpp"
#include "engine/runner/files/checkpoint.hpp"
#include "engine/runner/files/file_defects.hpp"
#include "engine/runner/files/workspace.hpp"
#include "engine/runner/pool/pool_nodes.hpp"
#include "engine/runner/slot/local_children.hpp"
#include "engine/runner/slot/local_machine.hpp"
#include "engine/runner/slot/slot.hpp"
#include "engine/runner/slot/spread_hashing.hpp"
#include "engine/runner/slot/supervisor.hpp"
#include "engine/upgrade/old_records.hpp"
#include "host/machine.hpp"
#include "host/privacy.hpp"
#include "host/process.hpp"
#include "host/questions.hpp"
#include "slurm_adapter/client.hpp"
#include "slurm_adapter/replies.hpp"

namespace stint::runner {
namespace {

constexpr const char* kUsage =
    "usage: stint-runner slot|local-slot RUN TOKEN FIRST_JOB SECONDS [SUBMITTED]\n"
    "       stint-runner pack RUN TOKEN FIRST_JOB SECONDS SUBMITTED CORES {FIRST LAST}...\n"
    "       stint-runner pool RUN TOKEN FIRST_JOB SECONDS SUBMITTED CORES POOL\n"
    "   or, from a job's script: stint-runner step | checkpoint FILE... | declare [--restart] FILE... | finished | "
    "continue";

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

// False if that is no such task.
bool run_for_stint(const std::string& task, const journal::Layout& layout) {
  const auto input = [] { return std::string(std::istreambuf_iterator<char>(std::cin), {}); };
  if (task == "serve") {
    serve_daemon(layout);
  } else if (task == "old-slots") {
    fmt::print("{}", upgrade::look_for_slots(layout));
  } else if (task == "upgrade") {
    fmt::print("{}", upgrade::convert_records(layout));
  } else if (task == "roll-back") {
    roll_back_call(layout, input());
  } else if (task == "survey") {
    fmt::print("{}", survey_call(layout, input()));
  } else if (task == "defects") {
    fmt::print("{}", defects_call(input()));
  } else if (task == "hash") {
    fmt::print("{}", hash_call(layout, input()));
  } else if (task == "hash-share") {
    fmt::print("{}", hash_own_share(input()));
  } else if (task == "defect") {
    fmt::print("{}", defect_of_file(layout.root)
                         .value_or(host::files_being_written().contains(real_path(layout.root))
                                       ? "it is still open for writing"
                                       : ""));
  } else if (task == "fetch") {
    fmt::print("{}", fetch_call(input()));
  } else if (task == "look") {
    fmt::print("{}", look_call(input()));
  } else if (task == "audit") {
    fmt::print("{}", audit_call(input()));
  } else if (task == "purge") {
    purge_call(input());
  } else if (task == "only-copies") {
    fmt::print("{}", only_copies_call(layout, input()));
  } else if (task == "examine") {
    fmt::print("{}", doctor::examine_call(input()));
  } else if (task == "examine-nodes") {
    doctor::examine_nodes(layout.root);
  } else if (task == "restore") {
    fmt::print("{}", restore_call(input()));
  } else {
    return false;
  }
  return true;
}

// The path as the job's globs spell it, also where the work folder is reached through a link.
host::Path as_declared(const std::string& name, const host::Path& work_dir) {
  const auto path = std::filesystem::absolute(name).lexically_normal();
  const auto inside = path_below(path, real_path(work_dir));
  return inside ? work_dir / *inside : path;
}

// Slurm kills what a step leaves behind, so a script that runs as one needs a supervisor on its node.
int supervise_step(AttemptFiles& attempt_files, Strings argv) {
  become_supervisor();
  const Workspace workspace(attempt_files);
  const auto before = attempt_files.job_record().attempt(attempt_files.attempt).before.value_or(journal::Snapshot{});
  const auto exit = supervise({.argv = std::move(argv), .work_dir = attempt_files.order.work_dir, .results = [&] {
                                 return workspace.results_since(before);
                               }});
  if (!exit.helpers.empty()) fmt::print("stint: {}\n", words_on_helpers(exit));
  if (const auto ending = as_unfinished({}, exit, false)) throw Failure("{}", ending->detail);
  return exit.cause == Exit::Cause::own ? exit.status : 1;
}

int run_for_script(LocalMachine& machine, const Strings& arguments) {
  journal::Ledger ledger(machine.host(), {host::environment_value("STINT_RUN_DIR")});
  const auto job = host::environment_value("STINT_JOB");
  const auto slot_and_number = split(host::environment_value("STINT_ATTEMPT"), '/');
  const auto attempt = static_cast<int>(parse_integer(slot_and_number.back()).value_or(0));
  if (arguments.empty() || attempt == 0) throw UserError("{}", kUsage);
  machine.host().serve(ledger.layout, slot_and_number.front());
  if (!host::environment_value("STINT_WITHOUT_FOLDER").empty()) ledger.layout.without_folder = job;
  const auto record = ledger.read(job);
  const auto& order = record.claimed_order;
  if (!order || !record.is_open(attempt)) throw Failure("this attempt of {} has been ended.", job);
  AttemptFiles attempt_files(machine, ledger, *order, attempt);

  if (arguments[0] == "supervise") return supervise_step(attempt_files, {arguments.begin() + 1, arguments.end()});
  if (arguments[0] == "step") {
    attempt_files.mark(attempt, journal::Mark::stepped);
    host::write_file(order->step_prefix + std::to_string(attempt_files.job_record().attempt(attempt).steps), "");
    ledger.post({.slot = slot_and_number.front(), .job = job});
  } else if (const bool is_restart = arguments.size() > 1 && arguments[1] == "--restart";
             (arguments[0] == "checkpoint" || arguments[0] == "declare") && arguments.size() > (is_restart ? 2 : 1)) {
    Strings paths;
    for (const auto& name : std::span(arguments).subspan(is_restart ? 2 : 1))
      paths.push_back(as_declared(name, order->work_dir));
    arguments[0] == "declare" ? declare(attempt_files, paths, is_restart) : add_checkpoint(attempt_files, paths);
  } else if (arguments[0] == "finished") {
    attempt_files.mark(attempt, journal::Mark::finished);
  } else if (arguments[0] == "continue") {
    if (!order->files.has_files())
      throw UserError(
          "stint_continue needs a SEAL in the job's section, or a leg that is cut off could not be undone.");
    attempt_files.mark(attempt, journal::Mark::continued);
  } else if (arguments[0] == "branch") {
    bring_branch(attempt_files);
  } else if (arguments[0] == "archive") {
    run_archive(attempt_files);
  } else {
    throw UserError("{}", kUsage);
  }
  return 0;
}

}  // namespace
}  // namespace stint::runner

int main(int argc, char** argv) {
  using namespace stint::runner;
  stint::host::forbid_writing_by_others();
  try {
    const stint::Strings arguments(argv + 1, argv + argc);
    if (stint::host::act_as_askpass(arguments)) return 0;
    // A daemon on another machine asks this first, to see that the program runs here.
    if (arguments == stint::Strings{"check"}) return 0;
    if (arguments.size() == 2 && run_for_stint(arguments[0], {arguments[1]})) return 0;
    LocalMachine machine;
    const bool is_slot = arguments.size() >= 5 &&
                         std::ranges::count(stint::Strings{"slot", "local-slot", "pack", "inner", "pool", "pool-node"},
                                            arguments[0]) > 0;
    return is_slot ? run_as_slot(machine, arguments) : run_for_script(machine, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stint: %s\n", error.what());
    return 1;
  }
}
