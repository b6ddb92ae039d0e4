#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/accept.hpp"

namespace stint::cli {
namespace {

using graph::JobId;

struct AcceptArguments {
  std::string run;
  Strings files;
  std::string why;
  bool as_json = false;
};

void tell_consequences(OpenRun& run, const Campaign& campaign, const std::vector<journal::BadInput>& files) {
  std::set<JobId> finished;
  for (const auto& file : files) {
    if (file.found.sha256.empty())
      fmt::print(stderr, "stint: {} is gone, and later jobs go on without it.\n", printable(file.found.path));
    for (const auto& child : campaign.graph.children(campaign.graph.find(file.job).value())) {
      if (run.progress().state.of(child.job) == plan::JobState::completed && campaign.declares(child.job).reads)
        finished.insert(child.job);
    }
  }
  if (finished.empty()) return;
  fmt::print(stderr, "stint: finished jobs stand. If they should see the change: stint rerun {} {}\n", run.shown(),
             join(ops::names_of(campaign.graph, {finished.begin(), finished.end()}), " "));
}

int accept(const AcceptArguments& arguments) {
  if (arguments.files.empty()) throw UserError("name the files whose changes are to stand.");
  OpenRun run(arguments.run);
  const auto campaign = run.campaign();
  const auto request = ops::plan_acceptance(run, *campaign, arguments.files, arguments.why);
  Strings paths;
  for (const auto& file : request.files) paths.push_back(file.found.path);
  const auto answer = send(run, request);
  if (answer.changed > 0) tell_consequences(run, *campaign, request.files);
  const auto unchanged = std::ssize(paths) - answer.changed;
  print_now(arguments.as_json ? dump_output({{"files", paths}, {"changed", answer.changed}})
                              : fmt::format("Accepted {}{}.\n", count_of(answer.changed, "file"),
                                            unchanged > 0 ? fmt::format("; {} had not changed", unchanged) : ""));
  return conclude_request(run, answer);
}

}  // namespace

void add_accept_command(Command& stint) {
  auto command = stint.add("accept", "Take a deliberate change or removal of sealed files into their seals",
                           "Jobs that are held for those files go on. Finished jobs stand.\nExample: stint accept "
                           "decadal-run work/fc0/restart_12.nc --why 'perturbed after a blow-up'");
  auto& arguments = command.does<AcceptArguments>(accept);
  command.argument("RUN", arguments.run, "The run directory")
      .arguments("FILE", arguments.files, "Sealed files, or a folder for those in it that held jobs ask about")
      .option("--why", "TEXT", arguments.why, "The reason, for the events and the provenance")
      .json_flag(arguments.as_json);
}

}  // namespace stint::cli
