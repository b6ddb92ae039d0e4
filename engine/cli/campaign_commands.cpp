// The commands that show a campaign. They work with or without a daemon.
#include <fstream>
#include <iostream>
#include <thread>

#include "engine/cli/commands.hpp"
#include "engine/daemon/loop.hpp"
#include "engine/daemon/run_directory.hpp"
#include "engine/report/jobs.hpp"
#include "engine/report/status.hpp"

namespace stint::cli {
namespace {

store::Store open_store(const records::Layout& layout) {
  // A daemon that has just started may not have written its first pass yet.
  for (int tries = 0;; ++tries, std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    const bool may_wait = tries < 200;
    try {
      daemon::catch_up(layout);
    } catch (const Failure& error) {
      fmt::print(stderr, "stint: warning: what follows may be out of date: {}\n", error.what());
    }
    try {
      store::Store store(layout.database(), store::Store::Access::read);
      if (!store.fact("state").empty() || !may_wait) return store;
    } catch (const Failure&) {
      if (!may_wait) throw;
    }
  }
}

struct FrozenGraph {
  explicit FrozenGraph(const records::Layout& layout)
      : workflow(daemon::frozen_source(layout), already_shown), graph(workflow, already_shown) {}
  workflow::Diagnostics already_shown;
  workflow::Workflow workflow;
  graph::Graph graph;
};

}  // namespace

int status(const std::string& run_dir, bool as_json) {
  const auto layout = daemon::open_run_directory(run_dir);
  const auto holder = records::Lease::daemon(layout);
  auto store = open_store(layout);
  const auto found =
      report::read_status(store, holder ? std::optional(report::Daemon{holder->host, holder->pid}) : std::nullopt);
  fmt::print("{}", as_json ? status_json(found, layout.root) : status_text(found, run_dir));
  return kDone;
}

int jobs(const std::string& run_dir, const std::string& pattern, bool as_json) {
  const auto layout = daemon::open_run_directory(run_dir);
  const FrozenGraph frozen(layout);
  auto store = open_store(layout);
  const auto found = report::read_jobs(store, frozen.graph, pattern);
  const auto log_path = [&](const std::string& job, int attempt) { return layout.log(job, attempt).string(); };
  fmt::print("{}", as_json ? jobs_json(found, log_path) : jobs_text(found));
  return kDone;
}

int logs(const std::string& run_dir, const std::string& name, std::optional<int> attempt) {
  const auto layout = daemon::open_run_directory(run_dir);
  const FrozenGraph frozen(layout);
  const auto job = frozen.graph.name(report::job_named(frozen.graph, name));
  host::LocalHost host;
  const auto count = std::ssize(records::Ledger(host, layout).history(job).attempts);
  if (count == 0) throw Failure("{} has not started, so it has no log yet.", job);
  const int number = attempt.value_or(static_cast<int>(count));
  if (number > count)
    throw UserError("{} has had {}. Give --attempt a number up to that.", job, count_of(count, "attempt"));
  const auto file = layout.log(job, number);
  fmt::print(stderr, "stint: attempt {} of {}, in {}\n", number, count, file.string());
  if (std::ifstream log(file, std::ios::binary); log.peek() != std::ifstream::traits_type::eof())
    std::cout << log.rdbuf() << std::flush;
  return kDone;
}

}  // namespace stint::cli
