#include "engine/campaign/run_directory.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/prepare.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/adoption.hpp"
#include "engine/ops/registry.hpp"
#include "engine/ops/reopening.hpp"
#include "engine/report/changes.hpp"

namespace stint::cli {
namespace {

using graph::JobId;

struct AdoptArguments : WorkflowArguments {
  report::Selection selection;
  bool is_dry_run = false;
  bool as_json = false;
};

std::unique_ptr<Campaign> read_campaign(const AdoptArguments& arguments) {
  const auto upgrading = arguments.is_dry_run ? ops::Upgrading::if_idle : ops::Upgrading::now;
  ops::reopen(arguments.workflow, upgrading);
  Reading reading(arguments, Reading::Purpose::check);
  auto source = reading.source();
  const journal::Layout layout{source.run_dir};
  ops::reopen(layout.root, upgrading);
  if (is_run_directory(layout.root) && has_begun(layout)) return frozen_campaign(layout);
  auto campaign = reading.campaign(std::move(source));
  if (arguments.is_dry_run || reading.diagnostics.has_errors()) reading.show_problems();
  return campaign;
}

void show(const ops::Adoption& adoption, const Campaign& campaign, bool is_dry_run) {
  constexpr std::size_t kMostShown = 10;
  const auto& doubts = adoption.doubts;
  for (const auto& doubt : std::span(doubts).first(std::min(doubts.size(), kMostShown)))
    fmt::print(stderr, "stint: {}\n", doubt);
  if (doubts.size() > kMostShown)
    fmt::print(stderr, "stint: and {} more; --json lists them\n", doubts.size() - kMostShown);
  for (const JobId job : is_dry_run ? std::span(adoption.finished) : std::span<const JobId>())
    fmt::print("{}\n", campaign.graph.name(job));
  for (const auto& [job, path] : adoption.leftovers)
    fmt::print("To quarantine, since {} has yet to run: {}\n", campaign.graph.name(job), printable(path));
}

int adopt(const AdoptArguments& arguments) {
  const auto campaign = read_campaign(arguments);
  const auto& graph = campaign->graph;
  store::Store nothing_yet(":memory:", store::Store::Access::write);
  const auto named = arguments.selection.is_empty() ? std::vector<graph::JobId>{}
                                                    : select(report::Progress(graph, nothing_yet), arguments.selection);
  ops::Machines machines(*campaign);
  ops::Adoption adoption(*campaign, machines);
  adoption.survey(named);
  if (!arguments.as_json || adoption.finished.empty()) show(adoption, *campaign, arguments.is_dry_run);
  if (adoption.finished.empty()) {
    throw UserError(
        "no more jobs are found finished, so nothing was changed. stint goes by Autosubmit's _COMPLETED files, or else "
        "by the files that SEAL names, "
        "which it looks for in {}. Set WORKDIR, or name the finished jobs.",
        graph.size() > 0 ? campaign->files(0).work_dir.string() : "WORKDIR");
  }
  const auto names = ops::names_of(graph, adoption.finished);
  if (!arguments.is_dry_run) {
    // `stint run` takes a campaign with sealed jobs as checked.
    if (Reading reading(arguments, Reading::Purpose::run); campaign->sites.size() > 1) {
      machines.preflight(reading.diagnostics, workflow::Severity::error);
      reading.show_problems();
    }
    const auto layout = prepare(arguments, ops::Claiming::with_files);
    ops::register_campaign(layout);
    std::size_t count = 0;
    adoption.seal([&, said = host::now()](JobId /*job*/) mutable {
      if (++count < names.size() && host::now() - said < 10 * kSecond) return;
      if (count < names.size()) fmt::print(stderr, "stint: sealed {} of {} jobs\n", count, names.size());
      said = host::now();
    });
    OpenRun run(layout.root);
    send(run, {.verb = journal::Verb::look, .jobs = names});
    if (!run.status().daemon) fmt::print(stderr, "stint: to run the rest: stint run {}\n", run.shown());
  }
  if (arguments.as_json) {
    Strings moved;
    for (const auto& [job, path] : adoption.leftovers) moved.push_back(path);
    print_now(dump_output(
        {{"dry_run", arguments.is_dry_run}, {"jobs", names}, {"doubts", adoption.doubts}, {"quarantined", moved}}));
  } else {
    fmt::print("{} {} of {}, going by {}.\n", arguments.is_dry_run ? "Would adopt" : "Adopted",
               report::jobs_by_section(graph, adoption.finished), graph.size(),
               !named.empty()             ? "your word"
               : adoption.goes_by_markers ? "Autosubmit's _COMPLETED files"
                                          : "their files");
  }
  return kDone;
}

}  // namespace

void add_adopt_command(Command& stint) {
  auto command = stint.add("adopt", "Take over a half-finished run, by sealing the files that exist",
                           "Stop whatever ran it first. Jobs that you select count as finished, with their ancestors. "
                           "It reads every file, so for many, run it under srun.\n"
                           "Example: stint adopt ~/autosubmit/a000 --dry-run");
  auto& arguments = command.does<AdoptArguments>(adopt);
  arguments.takes_experiment_over = true;
  arguments.add_to(command);
  add_selection(command, arguments.selection);
  command.flag("-n,--dry-run", arguments.is_dry_run, "List the jobs, and change nothing").json_flag(arguments.as_json);
}

}  // namespace stint::cli
