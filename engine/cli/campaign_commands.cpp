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

}  // namespace

void add_campaign_commands(Command& stint) {
  struct A {
    std::string run;
    std::string name = "*";
    bool json = false;
    std::optional<int> attempt;
  };
  auto c = stint.add("status", "Show how far a campaign is", "");
  auto& s = c.does<A>([](const A& a) { return status(a.run, a.json); });
  c.argument("RUN", s.run, "The run directory").json_flag(s.json);
  c = stint.add("jobs", "List a campaign's jobs and their attempts", "");
  auto& j = c.does<A>([](const A& a) { return jobs(a.run, a.name, a.json); });
  c.argument("RUN", j.run, "The run directory")
      .optional_argument("PATTERN", j.name, "A glob over job names")
      .json_flag(j.json);
  c = stint.add("logs", "Print a job's output and errors", "");
  auto& l = c.does<A>([](const A& a) { return logs(a.run, a.name, a.attempt); });
  c.argument("RUN", l.run, "The run directory")
      .argument("JOB", l.name, "A job's name")
      .number("--attempt", l.attempt, 1, "Which attempt, from 1 (default: the last)");
}

}  // namespace stint::cli
