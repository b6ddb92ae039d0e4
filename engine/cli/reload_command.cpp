#include "engine/cli/commands.hpp"
#include "engine/cli/folder_claims.hpp"
#include "engine/cli/machines.hpp"
#include "engine/cli/request.hpp"
#include "engine/cli/rerun_inputs.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/daemon/requests.hpp"
#include "engine/daemon/run_directory.hpp"
#include "engine/graph/difference.hpp"
#include "engine/report/changes.hpp"
#include "support/names.hpp"

namespace stint::cli {
namespace {

using graph::JobId;
using plan::JobState;

struct ReloadArguments {
  std::string run;
  std::string from;
  Strings sets;
  Strings unsets;
  bool is_agreed = false;
  bool is_dry_run = false;
  bool as_json = false;
};

// What a reload would do to the campaign as it stands.
struct Effect {
  std::vector<workflow::Change> changes;
  std::vector<std::filesystem::path> project_files;
  graph::Difference jobs;
  std::vector<JobId> redone;  // In the new graph.
};

// With these changed, a finished job's name would stand for other work, or its files lie elsewhere.
void check_same_campaign(const workflow::Workflow& before, const workflow::Workflow& after,
                         const report::Progress& progress) {
  const auto& old = before.experiment;
  const auto& now = after.experiment;
  const auto& counts = progress.state.counts();
  const bool has_work = counts[index_of(JobState::completed)] + counts[index_of(JobState::running)] > 0;
  const char* key = before.expid != after.expid        ? "DEFAULT.EXPID"
                    : !has_work                        ? nullptr
                    : old.calendar != now.calendar     ? "EXPERIMENT.CALENDAR"
                    : old.chunk_unit != now.chunk_unit ? "EXPERIMENT.CHUNKSIZEUNIT"
                    : old.chunk_size != now.chunk_size ? "EXPERIMENT.CHUNKSIZE"
                                                       : nullptr;
  if (key == nullptr) return;
  const auto* written = after.source.tree.find(key);
  throw UserError(
      "{}: {} has changed, so finished jobs would stand for other work. Change it back, or start a new campaign with "
      "another --run-dir.",
      written != nullptr ? to_string(written->where) : after.source.workflow.string(), key);
}

void check_same_folders(const report::Progress& progress, const daemon::Campaign& after) {
  const auto& before = progress.graph;
  for (std::size_t section = 0; section < before.workflow().sections.size(); ++section) {
    JobId old = before.section_begin(section);
    while (old < before.section_end(section) && progress.state.of(old) != JobState::completed) ++old;
    const auto job = old < before.section_end(section) ? after.graph.find(before.name(old)) : std::nullopt;
    if (!job) continue;
    workflow::Diagnostics already_shown;
    workflow::Scope scope(before.workflow(), before.place(old), already_shown);
    if (const auto folder = read_job_files(scope).work_dir; folder != after.files(*job).work_dir) {
      throw UserError(
          "{} has run in {}, and its section would now work in {}. Change that back, or start a new campaign with "
          "`stint adopt`.",
          before.name(old), folder.string(), after.files(*job).work_dir.string());
    }
  }
}

// A job's records lie where it runs, under the name of that machine's first platform.
void check_same_machines(OpenRun& run, const daemon::Campaign& after) {
  if (after.sites.size() == 1 && host::list_folder(run.layout.links()).empty()) return;
  const auto before = daemon::frozen_campaign(run.layout);
  const auto& graph = before->graph;
  for (std::size_t section = 0; section < before->workflow.sections.size(); ++section) {
    for (JobId old = graph.section_begin(section); old < graph.section_end(section); ++old) {
      const auto job =
          run.progress().state.of(old) != JobState::waiting ? after.graph.find(graph.name(old)) : std::nullopt;
      if (!job) continue;
      const auto& was = before->sites[before->site_of(old)];
      const auto& is = after.sites[after.site_of(*job)];
      if (was.name == is.name && was.layout.root == is.layout.root) break;
      throw UserError(
          "{} has its records in {}{}, and this would move its section. Change that back, or start a new campaign.",
          graph.name(old), was.layout.root.string(), was.name.empty() ? "" : " on " + was.name);
    }
  }
}

std::vector<JobId> jobs_redone(const report::Progress& progress, const graph::Graph& after,
                               const graph::Difference& difference) {
  const auto has_work = [&](std::optional<JobId> old) {
    return old && (progress.state.of(*old) == JobState::completed || progress.state.of(*old) == JobState::running);
  };
  std::vector<JobId> roots;
  for (const JobId old : difference.with_new_parent) {
    if (const auto job = has_work(old) ? after.find(progress.graph.name(old)) : std::nullopt) roots.push_back(*job);
  }
  auto redone = after.with_descendants(roots);
  std::erase_if(redone, [&](JobId job) { return !has_work(progress.graph.find(after.name(job))); });
  return redone;
}

void show(const Effect& effect, const report::Progress& progress, const graph::Graph& after) {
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

Json as_json(const Effect& effect, const graph::Graph& before, const graph::Graph& after, bool is_applied) {
  Json json{{"applied", is_applied},
            {"changes", Json::array()},
            {"project_files", Strings(effect.project_files.begin(), effect.project_files.end())},
            {"added", names_of(after, effect.jobs.added)},
            {"removed", names_of(before, effect.jobs.removed)},
            {"redone", names_of(after, effect.redone)}};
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
  const auto campaign = reading.campaign(std::move(source));
  reading.show_problems();
  const auto& current = campaign->workflow.source;
  const auto& graph = campaign->graph;
  check_same_campaign(progress.graph.workflow(), campaign->workflow, progress);
  check_same_folders(progress, *campaign);
  check_same_machines(run, *campaign);
  if (graph.size() == 0)
    throw UserError("the new workflow has no jobs. To end the campaign: stint stop {}", run.shown());

  const auto frozen_text = freeze(current);  // Before the comparison reads templates that are no longer used.
  Effect effect{changes_between(frozen, current), daemon::changed_project_files(current, frozen),
                difference(progress.graph, graph)};
  effect.redone = jobs_redone(progress, graph, effect.jobs);
  // The daemon checks this too, but by then the project has been copied.
  if (const auto refusal = daemon::refusal_to_remove(progress.graph, progress.state, effect.jobs.removed))
    throw UserError("{}", *refusal);
  RerunInputs inputs(run, *campaign, effect.redone);
  inputs.check();
  if (current.workflow != frozen.workflow) effect.changes.push_back({"WORKFLOW", frozen.workflow, current.workflow});
  if (effect.changes.empty() && current.sets != frozen.sets)
    effect.changes.push_back({"--set", join(frozen.sets, " "), join(current.sets, " ")});
  const bool has_changes = !effect.changes.empty() || !effect.project_files.empty();
  const auto json =
      arguments.as_json ? as_json(effect, progress.graph, graph, has_changes && !arguments.is_dry_run) : Json();
  if (!arguments.as_json)
    has_changes ? show(effect, progress, graph) : fmt::print("Nothing has changed in {}.\n", frozen.workflow.string());
  records::Answer answer;
  if (has_changes && !arguments.is_dry_run) {
    Machines(*campaign).preflight(reading, workflow::Severity::warning);
    std::fflush(stdout);
    if (!arguments.is_agreed && !can_ask()) throw UserError("nothing was changed. To apply this, add --yes.");
    if (!arguments.is_agreed && !ask("Apply this?")) throw Failure("nothing was changed.");
    claim_folders(*campaign, Claiming::with_files);
    inputs.bring();
    daemon::copy_project_files(current, effect.project_files);
    answer = send(run, {.verb = records::Verb::reload,
                        .jobs = names_of(progress.graph, effect.jobs.with_new_parent),
                        .frozen = frozen_text,
                        .revision = frozen.revision,
                        .removed = names_of(progress.graph, effect.jobs.removed)});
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
      .flag("-y,--yes", arguments.is_agreed, "Apply it without asking")
      .flag("-n,--dry-run", arguments.is_dry_run, "Only show the difference")
      .json_flag(arguments.as_json);
}

}  // namespace stint::cli
