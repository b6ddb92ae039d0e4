#include "engine/ops/open_run.hpp"

#include <thread>

#include "engine/campaign/run_directory.hpp"
#include "engine/daemon/loop.hpp"
#include "engine/ops/reopening.hpp"
#include "engine/upgrade/old_records.hpp"
#include "engine/workflow/settings/job_settings.hpp"
#include "engine/workflow/syntax/encoding.hpp"

namespace stint::ops {

struct OpenRun::Frozen {
  explicit Frozen(const journal::Layout& layout)
      : stamp(host::stamp_of(layout.frozen())),
        workflow(frozen_source(layout), already_shown),
        graph(workflow, already_shown) {}
  std::optional<host::FileStamp> stamp;
  workflow::Diagnostics already_shown;
  workflow::Workflow workflow;
  graph::Graph graph;
};

namespace {

journal::Layout reopened(const std::string& folder) {
  reopen(folder, Upgrading::if_idle);
  return open_run_directory(folder);
}

}  // namespace

OpenRun::OpenRun(const std::string& folder) : layout(reopened(folder)), is_old_(upgrade::is_needed(layout)) {}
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
      if (!is_old_) daemon::catch_up(layout, may_log_in);
      if (is_old_ && !journal::Lease::daemon(layout) && !std::exchange(has_warned_, true))
        throw Failure("the campaign is still an older stint's. To upgrade it: stint run {}", shown());
    } catch (const Failure& error) {
      fmt::print(stderr, "stint: warning: what follows may be out of date: {}\n", error.what());
    }
    try {
      store::Store opened(layout.database(), store::Store::Access::read);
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
  const auto holder = journal::Lease::daemon(layout);
  const auto daemon = holder ? std::optional(report::Daemon{holder->host, holder->pid}) : std::nullopt;
  report::Status status;
  store().read_together([&] { status = report::read_status(store(), daemon, host::now()); });
  return status;
}

report::Why OpenRun::why(graph::JobId job, bool may_ask_slurm) {
  const auto pending_reason = [&](const store::SlotRow& slot) {
    host::LocalHost host;
    workflow::Diagnostics already_shown;
    workflow::Scope scope(graph().workflow(), graph().place(job), already_shown);
    const auto cluster = read_platform(scope).cluster;
    // The slot may be in another machine's Slurm.
    const auto entries = may_ask_slurm && host::list_folder(layout.links()).empty()
                             ? slurm::Client(host, cluster).look_up(slot.scheduler_id)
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

void OpenRun::require_upgraded() const {
  if (!is_old_) return;
  throw UserError(
      "an older stint is still at work on this campaign. End its daemon, if it has one. Then this waits for the "
      "running jobs, and upgrades it: stint run {}",
      shown());
}

std::unique_ptr<Campaign> OpenRun::campaign() const {
  require_upgraded();
  return frozen_campaign(layout);
}

std::string OpenRun::shown() const { return shell_quote(workflow::shown_path(layout.root)); }

}  // namespace stint::ops
