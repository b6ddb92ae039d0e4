#include "engine/runner/attempt/script_calls.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "engine/runner/attempt/archiving.hpp"
#include "engine/runner/attempt/branching.hpp"
#include "engine/runner/attempt/unfinished_work.hpp"
#include "engine/runner/files/checkpoint.hpp"
#include "engine/runner/files/workspace.hpp"
#include "engine/runner/slot/supervisor.hpp"
#include "host/machine.hpp"

namespace stint::runner {
namespace {

constexpr const char* kUsage =
    "usage: stint-runner slot|local-slot RUN TOKEN FIRST_JOB SECONDS [SUBMITTED]\n"
    "       stint-runner pack RUN TOKEN FIRST_JOB SECONDS SUBMITTED CORES {FIRST LAST}...\n"
    "       stint-runner pool RUN TOKEN FIRST_JOB SECONDS SUBMITTED CORES POOL\n"
    "   or, from a job's script: stint-runner step | checkpoint FILE... | declare [--restart] FILE... | finished | "
    "continue";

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

}  // namespace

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

}  // namespace stint::runner
