#include "engine/cli/open_run.hpp"

#include <thread>

#include "engine/daemon/loop.hpp"
#include "engine/daemon/run_directory.hpp"
#include "engine/workflow/encoding.hpp"

namespace stint::cli {

struct OpenRun::Frozen {
  explicit Frozen(const records::Layout& layout)
      : stamp(host::stamp_of(layout.frozen())),
        workflow(daemon::frozen_source(layout), already_shown),
        graph(workflow, already_shown) {}
  std::optional<host::FileStamp> stamp;
  workflow::Diagnostics already_shown;
  workflow::Workflow workflow;
  graph::Graph graph;
};

OpenRun::OpenRun(const std::string& folder) : layout(daemon::open_run_directory(folder)) {}
OpenRun::~OpenRun() = default;

void OpenRun::refresh() {
  progress_.reset();
  store_.reset();
  if (frozen_ && frozen_->stamp != host::stamp_of(layout.frozen())) frozen_.reset();
}

store::Store& OpenRun::store() {
  // A daemon that has just started may not have written its first pass yet.
  const auto until = std::chrono::steady_clock::now() + std::chrono::seconds(15);
  for (int tries = 0; !store_; ++tries) {
    const bool may_wait = tries < 200 && std::chrono::steady_clock::now() < until;
    if (tries > 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    try {
      // A command that keeps looking must not log in to a cluster each time.
      const bool may_log_in = host::now() - logged_in_ > 30 * kSecond;
      if (may_log_in) logged_in_ = host::now();
      daemon::catch_up(layout, may_log_in);
    } catch (const Failure& error) {
      fmt::print(stderr, "stint: warning: what follows may be out of date: {}\n", error.what());
    }
    try {
      store::Store opened(layout.database(), store::Store::Access::read);
      if (!opened.is_current())
        throw Failure(
            "{} is from an older stint. End its daemon, if it has one; `stint run` then brings it up to date.",
            layout.database().string());
      if (!opened.fact("state").empty() || !may_wait) store_.emplace(std::move(opened));
    } catch (const Failure&) {
      if (!may_wait) throw;
    }
  }
  return *store_;
}

const graph::Graph& OpenRun::graph() {
  if (!frozen_) frozen_ = std::make_unique<Frozen>(layout);
  return frozen_->graph;
}

const report::Progress& OpenRun::progress() { return progress_ ? *progress_ : progress_.emplace(graph(), store()); }

report::Status OpenRun::status() {
  const auto holder = records::Lease::daemon(layout);
  const auto daemon = holder ? std::optional(report::Daemon{holder->host, holder->pid}) : std::nullopt;
  report::Status status;
  store().read_together([&] { status = report::read_status(store(), daemon, host::now()); });
  return status;
}

report::Why OpenRun::why(graph::JobId job, bool may_ask_slurm) {
  const auto pending_reason = [&](const store::SlotRow& slot) {
    host::LocalHost host;
    // The slot may be in another machine's Slurm.
    const auto entries = may_ask_slurm && host::list_folder(layout.links()).empty()
                             ? slurm::Client(host).look_up(slot.scheduler_id)
                             : std::nullopt;
    if (!entries && slot.reason.empty() && !slot.after.empty()) return slurm::explain_reason("Dependency");
    if (!entries)
      return slot.reason.empty() ? std::string("Slurm has not said why") : slurm::explain_reason(slot.reason);
    if (entries->empty() || !entries->front().name.ends_with(slot.token) || slurm::has_ended(entries->front().phase))
      return std::string("that job has left the queue, and a daemon submits another");
    return entries->front().phase == slurm::Phase::pending ? slurm::explain_reason(entries->front().reason)
                                                           : std::string();
  };
  return report::explain({progress(), store(), status(), layout, pending_reason}, job);
}

std::string OpenRun::shown() const { return shell_quote(workflow::shown_path(layout.root)); }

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

}  // namespace stint::cli
