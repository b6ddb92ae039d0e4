#include "engine/campaign/environment.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/reload.hpp"
#include "engine/ops/setting.hpp"

namespace stint::cli {
namespace {

struct SetArguments : SelectionArguments {
  Strings values;
  Strings unsets;
  std::string why;
};

int set_values(const SetArguments& arguments) {
  if (arguments.values.empty() && arguments.unsets.empty())
    throw UserError("give what is to change, as in --value DT=450.");
  if (arguments.selection.is_empty())
    throw UserError("name the jobs. For all of them, edit the workflow and `stint reload`.");
  OpenRun run(arguments.run);
  const auto jobs = select(run.progress(), arguments.selection);
  Strings begun;
  for (const auto job : jobs) {
    const auto state = run.progress().state.of(job);
    if (state == plan::JobState::completed || state == plan::JobState::running) begun.push_back(run.graph().name(job));
  }
  const auto failed =
      std::ranges::find(jobs, plan::JobState::failed, [&](graph::JobId job) { return run.progress().state.of(job); });
  const auto to_retry = failed != jobs.end() ? run.graph().name(*failed) : "";
  const auto names = ops::names_of(run.graph(), jobs);
  const auto campaign = ops::with_settings(run, jobs, arguments.values, arguments.unsets, arguments.why);
  ops::Reload effect(run, *campaign, false);
  enter_environment(run.layout);
  Strings said = arguments.values;
  for (const auto& key : arguments.unsets) said.push_back("the workflow's " + key);
  // A reload finds edits of the project by this time, and none has been copied.
  const auto frozen_at = std::filesystem::last_write_time(run.layout.frozen());
  const auto answer =
      effect.apply(fmt::format("set {} for {}, from {}{}", join(said, " "), count_of(std::ssize(jobs), "job"),
                               names.front(), arguments.why.empty() ? "" : ": " + arguments.why));

  std::error_code is_anothers;
  std::filesystem::last_write_time(run.layout.frozen(), frozen_at, is_anothers);

  print_now(arguments.as_json
                ? dump_output({{"jobs", names}, {"values", arguments.values}, {"unset", arguments.unsets}})
                : fmt::format("Set {} for {}.\n", printable(join(said, " ")), count_of(std::ssize(jobs), "job")));
  if (!begun.empty())
    fmt::print(stderr, "stint: what has run or is running stands. To run it with the change: stint rerun {} {}{}\n",
               run.shown(), begun.front(), begun.size() > 1 ? " ..." : "");
  if (!to_retry.empty())
    fmt::print(stderr, "stint: a job that has failed stays so until: stint retry {} {}\n", run.shown(), to_retry);
  return conclude_request(run, answer);
}

}  // namespace

void add_set_command(Command& stint) {
  auto command = stint.add(
      "set", "Give some jobs a variable or a resource of their own",
      "It holds for their later attempts, also after a reload, and the provenance shows it.\nExample: stint set "
      "decadal-run 19601101_fc0_12_SIM --value DT=450 --why 'blew up'");
  auto& arguments = command.does<SetArguments>(set_values);
  arguments.add_to(command);
  command
      .option("--value", "KEY=VALUE", arguments.values,
              "A variable of the script, or a key such as WALLCLOCK; may be repeated")
      .option("--unset", "KEY", arguments.unsets, "Go back to the workflow's value")
      .option("--why", "TEXT", arguments.why, "The reason, for the events and the provenance");
}

}  // namespace stint::cli
