#include "engine/cli/run_arguments.hpp"

#include "engine/cli/commands.hpp"

namespace stint::cli {

void add_selection(Command& command, report::Selection& selection) {
  command.arguments("PATTERN", selection.patterns, "Jobs' names, or globs over them in quotes")
      .option("--section", "NAMES", selection.sections, "Only these sections, such as SIM,POST")
      .option("--date", "NAMES", selection.dates, "Only these start dates")
      .option("--member", "NAMES", selection.members, "Only these members; globs work")
      .option("--chunk,--chunks", "RANGE", selection.chunks, "Only these chunks: 3, 3-7, or 3- for all from 3 on");
}

void SelectionArguments::add_to(Command& command) {
  add_selection(command.argument("RUN", run, "The run directory"), selection);
  command.option("--state", "NAMES", selection.states, "Only jobs in these states").json_flag(as_json);
}

int conclude_request(OpenRun& run, const journal::Answer& answer) {
  if (const auto status = run.status(); status.state == "stopped" && !status.daemon)
    fmt::print(stderr, "stint: no daemon is running. To go on: stint run {}\n", run.shown());
  if (answer.has_reached_slurm) return kDone;
  fmt::print(
      stderr,
      "stint: warning: Slurm does not answer yet, so its queue has still to follow. No slot will start a job that "
      "it should not.\n");
  return kDone;
}

}  // namespace stint::cli
