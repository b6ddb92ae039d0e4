#include "engine/cli/prepare.hpp"

#include "base/paths.hpp"
#include "engine/campaign/preflight.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/journal/lease.hpp"
#include "engine/ops/reopening.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "host/privacy.hpp"

namespace stint::cli {
namespace {

using journal::Layout;
using journal::Lease;

void warn_if_edited(Reading& reading, const workflow::Source& current, const Layout& layout) {
  auto frozen = frozen_source(layout);
  if (current.workflow != frozen.workflow &&
      current.tree.text_at("DEFAULT.EXPID") != frozen.tree.text_at("DEFAULT.EXPID")) {
    throw UserError("{} holds another campaign, started from {}. Give --run-dir a new folder.",
                    shell_quote(workflow::shown_path(layout.root)), frozen.workflow.string());
  }
  if (reading.attempt([&] { return changes_between(frozen, current); }).empty()) return;
  fmt::print(stderr,
             "stint: warning: the workflow has changed since this campaign began. It goes on from its frozen copy; to "
             "use the changes: stint reload {}\n",
             shell_quote(workflow::shown_path(layout.root)));
}

// With a SCRATCH_DIR, its jobs work where Autosubmit's did.
bool overwrites_experiment(const Campaign& campaign) {
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const auto job = campaign.graph.section_begin(section);
    if (job < campaign.graph.section_end(section) && !path_below(campaign.files(job).root_dir, campaign.layout.root))
      return true;
  }
  return false;
}

void require_no_finished_jobs(const Campaign& campaign) {
  const auto& source = campaign.workflow.source;
  if (!campaign.workflow.is_autosubmit || !std::filesystem::is_directory(source.workflow)) return;
  const auto folder = source.workflow.filename() == "conf" ? source.workflow.parent_path() : source.workflow;
  const auto is_marker = [](const std::string& name) { return name.ends_with("_COMPLETED"); };
  for (const auto& place : {folder / "tmp", folder / "tmp" / ("LOG_" + campaign.workflow.expid)}) {
    if (std::ranges::none_of(host::list_folder(place), is_marker)) continue;
    throw UserError(
        "{0} has finished jobs, and this new campaign would run them again. To go on from them: stint adopt {0}\n"
        "If you have done that, name its run directory. To start afresh, move the _COMPLETED files out of {1}.",
        shell_quote(workflow::shown_path(folder)), place.string());
  }
}

}  // namespace

Layout prepare(const WorkflowArguments& arguments, ops::Claiming claiming) {
  ops::reopen(arguments.workflow, ops::Upgrading::now);
  if (is_run_directory(arguments.workflow) && arguments.sets.empty()) {
    if (arguments.run_dir.empty() || real_path(arguments.run_dir) == real_path(arguments.workflow))
      return {real_path(arguments.workflow)};
    throw UserError("{} is a run directory already. Leave --run-dir out.", arguments.workflow);
  }
  Reading reading(arguments, Reading::Purpose::run);
  std::optional<workflow::Source> source;
  try {
    source = reading.source();
  } catch (const Rejected&) {
    if (is_run_directory(arguments.run_dir))
      fmt::print(stderr, "stint: to go on from the frozen copy: stint run {}\n", shell_quote(arguments.run_dir));
    throw;
  }
  Layout layout{source->run_dir};
  ops::reopen(layout.root, ops::Upgrading::now);
  const auto is_under_way = [&] { return is_run_directory(layout.root) && has_begun(layout); };
  if (is_under_way()) {
    warn_if_edited(reading, *source, layout);
    return layout;
  }
  const auto campaign = reading.campaign(std::move(*source));
  reading.show_problems();
  check_run_directory(layout);
  if (claiming == ops::Claiming::afresh && overwrites_experiment(*campaign)) require_no_finished_jobs(*campaign);
  require_slurm(*campaign);
  host::LocalHost host;
  check_site(*campaign, host, reading.diagnostics);
  reading.show_problems();
  ops::claim_folders(*campaign, claiming);
  // Scripts and the frozen workflow may hold secrets, and whoever can write there commands the campaign.
  if (host::make_private_folder(layout.root))
    fmt::print(stderr, "stint: {} is now closed to all but you and its group.\n", workflow::shown_path(layout.root));
  const auto lease = Lease::acquire(layout, campaign->config.heartbeat_seconds);
  if (!is_under_way()) freeze(*campaign);
  return layout;
}

}  // namespace stint::cli
