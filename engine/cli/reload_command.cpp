#include "engine/campaign/environment.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/reading.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/machines.hpp"
#include "engine/ops/reload.hpp"
#include "engine/report/changes.hpp"

namespace stint::cli {
namespace {

using graph::JobId;
using plan::JobState;

struct ReloadArguments {
  std::string run;
  std::string from;
  Strings sets;
  Strings unsets;
  bool takes_environment = false;
  bool is_agreed = false;
  bool is_dry_run = false;
  bool as_json = false;
};

void show(const ops::Reload& effect, const report::Progress& progress, const graph::Graph& after) {
  for (const auto& change : effect.changes) fmt::print("{}", report::change_text(change));
  if (const auto& files = effect.project_files; !files.empty())
    fmt::print("Copies {} of the project, such as {}\n", count_of(std::ssize(files), "file"),
               printable(files.front().string()));
  if (!effect.jobs.added.empty()) fmt::print("Adds {}\n", report::jobs_by_section(after, effect.jobs.added));
  if (const auto& removed = effect.jobs.removed; !removed.empty()) {
    const auto finished =
        std::ranges::count_if(removed, [&](JobId job) { return progress.state.of(job) == JobState::completed; });
    fmt::print("Removes {}{}\n", report::jobs_by_section(progress.graph, removed),
               finished > 0 ? fmt::format("; {} finished, whose files stay", finished) : "");
  }
  if (effect.redone.empty()) return fmt::print("Finished work stands.\n");
  fmt::print("Runs {} again, since {} gains a parent or is split anew. Their old output goes to quarantine.\n",
             report::jobs_by_section(after, effect.redone), after.name(effect.redone.front()));
}

Json as_json(const ops::Reload& effect, const graph::Graph& before, const graph::Graph& after, bool is_applied) {
  Json json{{"applied", is_applied},
            {"changes", Json::array()},
            {"project_files", Strings(effect.project_files.begin(), effect.project_files.end())},
            {"environment", effect.variables},
            {"added", ops::names_of(after, effect.jobs.added)},
            {"removed", ops::names_of(before, effect.jobs.removed)},
            {"redone", ops::names_of(after, effect.redone)}};
  const auto or_null = [](const std::optional<std::string>& text) { return text ? Json(*text) : Json(); };
  for (const auto& change : effect.changes)
    json["changes"].push_back({{change.is_file ? "file" : "key", change.name},
                               {"before", or_null(change.before)},
                               {"after", or_null(change.after)}});
  return json;
}

int reload(const ReloadArguments& arguments) {
  OpenRun run(arguments.run);
  const auto& progress = run.progress();
  const auto& frozen = progress.graph.workflow().source;
  WorkflowArguments files{arguments.from.empty() ? frozen.workflow.string() : arguments.from, run.layout.root,
                          frozen.sets};
  const auto drop = [&](const std::string& key) {
    return std::erase_if(files.sets, [&](const std::string& set) { return upper(set).starts_with(upper(key) + "="); });
  };
  for (const auto& key : arguments.unsets) {
    if (drop(key) == 0) throw UserError("no --set of {} is in force.", key);
  }
  for (const auto& set : arguments.sets) drop(split(set, '=').front());
  if (!files.sets.empty())
    fmt::print(stderr, "stint: these still override the files, until --unset: {}\n", printable(join(files.sets, " ")));
  if (!std::filesystem::exists(files.workflow))
    throw UserError("{} does not exist. If the workflow has moved, give --from its new place.", files.workflow);
  files.sets.insert(files.sets.end(), arguments.sets.begin(), arguments.sets.end());
  // An EXPID that was never written came from the files' old name.
  if (const auto* expid = frozen.tree.get("DEFAULT.EXPID");
      !arguments.from.empty() && expid != nullptr && expid->where.line == 0)
    files.sets.insert(files.sets.begin(), "DEFAULT.EXPID=" + expid->text);
  Reading reading(files, Reading::Purpose::run);
  auto source = reading.load_files(frozen.environment);
  source.revision = frozen.revision + 1;
  source.settings = frozen.settings;
  const auto campaign = reading.campaign(std::move(source));
  reading.show_problems();
  const auto& graph = campaign->graph;
  ops::Reload effect(run, *campaign, arguments.takes_environment);
  if (!arguments.takes_environment) enter_environment(run.layout);
  if (!arguments.takes_environment && !effect.variables.empty())
    fmt::print(
        stderr,
        "stint: this shell's environment differs in {}. The campaign keeps its own, unless you add --environment.\n",
        printable(join(effect.variables, " ")));
  const bool has_changes = effect.has_changes();
  const auto json =
      arguments.as_json ? as_json(effect, progress.graph, graph, has_changes && !arguments.is_dry_run) : Json();
  if (!arguments.as_json)
    has_changes ? show(effect, progress, graph) : fmt::print("Nothing has changed in {}.\n", frozen.workflow.string());
  journal::Answer answer;
  if (has_changes && !arguments.is_dry_run) {
    ops::Machines(*campaign).preflight(reading.diagnostics, workflow::Severity::warning);
    reading.show_problems();
    std::fflush(stdout);
    if (!arguments.is_agreed && !can_ask()) throw UserError("nothing was changed. To apply this, add --yes.");
    if (!arguments.is_agreed && !ask("Apply this?")) throw Failure("nothing was changed.");
    answer = effect.apply();
  }
  if (arguments.as_json) print_now(dump_output(json));
  if (!has_changes || arguments.is_dry_run) return kDone;
  if (!arguments.as_json) print_now("Reloaded.\n");
  if (run.status().count(JobState::failed) > 0)
    fmt::print(stderr, "stint: failed jobs stay so until: stint retry {}\n", run.shown());
  return conclude_request(run, answer);
}

}  // namespace

void add_reload_command(Command& stint) {
  auto command =
      stint.add("reload", "Show how the workflow's files have changed, and apply that to a campaign",
                "It rereads the files that the campaign was started from, with the same --set. Finished work stands, "
                "unless it gains a parent.\nExample: stint reload decadal-run --set EXPERIMENT.NUMCHUNKS=20");
  auto& arguments = command.does<ReloadArguments>(reload);
  command.argument("RUN", arguments.run, "The run directory")
      .option("--set", "KEY.PATH=VALUE", arguments.sets, "Override one key from now on; may be repeated")
      .option("--unset", "KEY.PATH", arguments.unsets, "Drop an earlier --set")
      .option("--from", "WORKFLOW", arguments.from, "Where the files are now, if they have moved")
      .flag("--environment", arguments.takes_environment, "Give later jobs this shell's variables and modules")
      .flag("-y,--yes", arguments.is_agreed, "Apply it without asking")
      .flag("-n,--dry-run", arguments.is_dry_run, "Only show the difference")
      .json_flag(arguments.as_json);
}

}  // namespace stint::cli
