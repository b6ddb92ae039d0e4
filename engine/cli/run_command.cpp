#include <csignal>
#include <thread>

#include "base/paths.hpp"
#include "engine/campaign/environment.hpp"
#include "engine/campaign/preflight.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/cli/prepare.hpp"
#include "engine/daemon/loop.hpp"
#include "engine/ops/registry.hpp"
#include "engine/report/status.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "host/questions.hpp"

namespace stint::cli {
namespace {

using daemon::Standing;
using journal::Layout;
using journal::Lease;

struct RunArguments : WorkflowArguments {
  bool detach = false;
  bool once = false;
  bool resume = false;
  std::optional<int> max_redo;
};

// A closed terminal or a full disk must not end the daemon, so this cannot fail.
void say(const std::string& line) { std::fputs((line + '\n').c_str(), stderr); }

std::string shown(const Layout& layout) { return shell_quote(workflow::shown_path(layout.root)); }

int detach(const Layout& layout, const RunArguments& arguments) {
  Strings argv{host::own_executable(), "run", layout.root};
  if (arguments.max_redo) argv.push_back(fmt::format("--max-redo={}", *arguments.max_redo));
  const auto size_before = host::stamp_of(layout.daemon_log()).value_or(host::FileStamp{}).size;
  const pid_t child = host::start_command({.argv = argv, .set = host::terminal_variables(host::terminal_path())},
                                          layout.daemon_log(), host::Session::own);
  const auto said = [&] {
    return host::read_file(layout.daemon_log()).value_or("").substr(static_cast<std::size_t>(size_before));
  };
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (const auto status = host::reap(child)) {
      std::fputs(said().c_str(), stderr);
      return *status == kBadInput ? kBadInput : *status == kDone ? kDone : kWorkFailed;
    }
    if (const auto holder = Lease::daemon(layout); holder && holder->pid == child && holder->ready_at_byte >= 0) {
      std::fputs(said().substr(0, static_cast<std::size_t>(holder->ready_at_byte - size_before)).c_str(), stderr);
      break;
    }
  }
  fmt::print("The daemon runs as process {}, and writes to {}. Watch it with: stint status {}\n", child,
             workflow::shown_path(layout.daemon_log()), shown(layout));
  return kDone;
}

void show_failure(const Layout& layout, store::Store& store, const store::JobRow& job) {
  say(fmt::format("\n{} failed: {}", job.name, job.note));
  const auto attempts = store.attempts(job.name);
  if (attempts.empty()) return;
  host::LocalHost host;
  const auto log = layout.log(job.name, attempts.back().number);
  say(fmt::format(
      "The end of {}:\n  {}", workflow::shown_path(log),
      replace_all(journal::Journal(host, layout).log_tail(job.name, attempts.back().number, 20), "\n", "\n  ")));
}

int conclude(const Layout& layout, Standing standing, bool once) {
  if (standing == Standing::running && !once) {
    say(fmt::format("stint: stopped. The jobs that are queued go on; to resume, repeat the command, or: stint run {}",
                    shown(layout)));
    return kWorkFailed;
  }
  store::Store store(layout.database(), store::Store::Access::read);
  const auto status = report::read_status(store, std::nullopt, host::now());
  if (standing != Standing::running) {
    for (const auto& job : status.failed) show_failure(layout, store, job);
    for (const auto& job : status.held) say(fmt::format("{} is held: {}", job.name, job.note));
    if (const auto left_out = store.fact("left_out"); !left_out.empty()) say(left_out);
    if (!status.failed.empty() && standing != Standing::completed)
      say(fmt::format("\nTo go on, after a `stint reload` if you edit the workflow: stint retry {}", shown(layout)));
  }
  if (standing == Standing::stopped && once)
    say("stint: the campaign has been stopped, so nothing is submitted without --resume.");
  fmt::print("{}: {} ({}) in {}\n", status.name, daemon::kStandingNames[static_cast<std::size_t>(standing)],
             report::counts_text(status.counts), shown(layout));
  return standing == Standing::completed || once ? kDone : kWorkFailed;
}

bool stages_files(const Campaign& campaign, std::size_t site) {
  const auto& graph = campaign.graph;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    if (graph.section_begin(section) < graph.section_end(section) && campaign.site_needed_by(section) == site &&
        campaign.site_of(graph.section_begin(section)) != site)
      return true;
  }
  return false;
}

// A campaign that is under way goes on without a machine that is merely away.
void check_clusters(const Campaign& campaign, daemon::Links& links, bool once) {
  if (links.clusters().empty()) return;
  links.await(kHour);
  const bool has_begun = stint::has_begun(campaign.layout);
  const WorkflowArguments frozen;
  Reading reading(frozen, Reading::Purpose::run);
  for (std::size_t site = 1; site < campaign.sites.size(); ++site) {
    auto& cluster = *links.clusters()[site - 1];
    if (const auto& trouble = cluster.trouble()) {
      const auto text = fmt::format("the platform {} cannot be used: {}", cluster.name, trouble->why);
      if (trouble->kind != remote::Trouble::Kind::passing && !(has_begun && once)) throw UserError("{}", text);
      if (!has_begun) throw Failure("{}", text);
    }
    if (cluster.has_asked_person() && !campaign.sites[site].login.uses_master && stages_files(campaign, site))
      throw UserError(
          "the login to {} needs you, and each transfer of STAGE logs in anew. Give the platform {} SSH_MASTER: true, "
          "and open a master connection.",
          cluster.host(), cluster.name);
    if (has_begun) continue;
    if (campaign.uses_slurm(site) && !cluster.run_command({.argv = {"sbatch", "--version"}}).ok())
      throw UserError("sbatch does not run on {}, even in a login shell. Put Slurm on its PATH there.", cluster.host());
    check_site(campaign, cluster, reading.diagnostics, site);
  }
  reading.show_problems();
}

void take_environment(const Layout& layout, bool once) {
  const auto saved = saved_environment(layout);
  if (!saved && host::stamp_of(layout.environment()))
    return say("stint: warning: you may not read the campaign's environment, so the jobs that you submit get yours.");
  if (!saved && once) return;  // A --once pass may have scrontab's bare environment, so don't save it.
  try {
    // Rewrites both copies, in case a purge has taken one.
    save_environment(layout, saved.value_or(lasting_variables()));
  } catch (const Failure& error) {
    say(fmt::format("stint: warning: {}", error.what()));
  }
  enter_environment(layout);
  auto names = differing_variables(saved.value_or(lasting_variables()), lasting_variables());
  std::erase_if(names, [](const std::string& name) { return !name.ends_with("PATH") && name != "LOADEDMODULES"; });
  if (!once && !names.empty())
    say(fmt::format(
        "stint: the campaign keeps the environment that it was started in. Yours has another {}; to use it: "
        "stint reload {} --environment",
        join(names, ", "), shown(layout)));
}

int run(const RunArguments& arguments) {
  const auto layout = prepare(arguments);
  ops::register_campaign(layout);
  if (arguments.detach) return detach(layout, arguments);
  auto campaign = frozen_campaign(layout);
  take_environment(layout, arguments.once);
  ops::require_folders_kept(*campaign);
  require_slurm(*campaign);
  const auto lease = Lease::acquire(layout, campaign->config.heartbeat_seconds);
  install_runner(layout);
  // A closed pipe or a file size limit then fails a write, instead of killing the daemon.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const auto terminal = host::terminal_path();
  daemon::Links links(*campaign, arguments.once && terminal.empty() ? remote::Logins::unattended : remote::Logins::any,
                      terminal);
  check_clusters(*campaign, links, arguments.once);
  if (arguments.once) links.fetch_logs();
  if (!arguments.once) lease->set_ready(host::stamp_of(layout.daemon_log()).value_or(host::FileStamp{}).size);
  if (!arguments.once)
    say(fmt::format("stint: running {} in {}", count_of(campaign->graph.size(), "job"), shown(layout)));
  const auto show_event = [](const store::Event& event, const plan::Counts& counts) {
    if (const auto line = report::progress_line(event, counts)) say(*line);
  };
  const auto standing =
      daemon::run_loop(std::move(campaign), *lease, links,
                       {arguments.once, arguments.resume || !arguments.once, false, arguments.max_redo, show_event,
                        [](const std::string& alarm) { say("stint: " + alarm); }});
  return conclude(layout, standing, arguments.once);
}

}  // namespace

void add_run_command(Command& stint) {
  auto command = stint.add("run", "Start a campaign, or resume it",
                           "The workflow is frozen in the run directory; `stint reload` applies later edits.\n"
                           "Ctrl-C leaves the queued jobs running; the same command, or `stint run RUN`, resumes.\n"
                           "Example: stint run workflows/hello --set EXPERIMENT.NUMCHUNKS=5");
  auto& arguments = command.does<RunArguments>(run);
  arguments.add_to(command);
  command.flag("--detach", arguments.detach, "Return at once, and leave the daemon running")
      .flag("--once", arguments.once, "Make one pass and exit 0, for scrontab")
      .exclusive("--once", "--detach")
      .flag("--resume", arguments.resume, "With --once: go on after `stint stop`")
      .number("--max-redo", arguments.max_redo, 0,
              "Let up to N finished jobs in a row run again to replace damaged files");
}

}  // namespace stint::cli
