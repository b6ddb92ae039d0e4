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
