// simulate --seeds N [--first SEED] [--break claim|guard|token|renewal|fence]
// simulate --seeds N --with FAULT         passes over the seeds that cannot have that fault
// simulate --replay SEED [--break ...]    prints all that happens under one seed
#include <fmt/core.h>
#include <sched.h>

#include <atomic>
#include <future>
#include <mutex>

#include "base/error.hpp"
#include "base/names.hpp"
#include "tests/simulation/simulation.hpp"

namespace stint::simulation {
namespace {

constexpr std::string_view kParts[] = {"nothing", "claim", "guard", "token", "renewal", "fence"};

struct Result {
  std::string violation;  // Empty if every invariant held.
  std::map<Fault, int> faults;
};

Result run_scenario(std::uint64_t seed, Broken broken, bool is_traced) {
  Simulation simulation(seed, broken, is_traced);
  simulation.run();
  return {simulation.world.violation, simulation.world.faults};
}

struct Totals {
  std::int64_t seeds = 0;
  std::map<std::uint64_t, std::string> violations;
  std::map<Fault, int> faults;
};

// A scenario's threads take turns, which is far quicker on one core, and if one that wakes does not cut in.
void stay_on(int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
  const sched_param none{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &none);
}

Totals run_seeds(std::uint64_t first, std::uint64_t count, Broken broken, std::optional<Fault> with) {
  const std::size_t enough = broken == Broken::nothing ? 20 : 1;
  Totals totals;
  std::mutex mutex;
  std::atomic<std::uint64_t> next = first;
  const auto work = [&](int core) {
    stay_on(core);
    for (auto seed = next++; seed < first + count; seed = next++) {
      if (with && !World(seed, broken, false).allows(*with)) continue;
      const auto result = run_scenario(seed, broken, false);
      const std::scoped_lock lock(mutex);
      ++totals.seeds;
      for (const auto& [fault, times] : result.faults) totals.faults[fault] += times;
      if (!result.violation.empty()) totals.violations[seed] = result.violation;
      if (totals.violations.size() >= enough) return;
    }
  };
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  std::vector<std::future<void>> workers;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores)) workers.push_back(std::async(std::launch::async, work, core));
  }
  for (auto& worker : workers) worker.get();
  return totals;
}

int simulate(const Strings& arguments) {
  std::map<std::string, std::string> options{{"--first", "1"}, {"--break", "nothing"}};
  for (std::size_t i = 0; i + 1 < arguments.size(); i += 2) options[arguments[i]] = arguments[i + 1];
  const auto number = [&](const char* name) {
    return static_cast<std::uint64_t>(parse_integer(options[name]).value_or(0));
  };
  const auto broken = enum_named<Broken>(kParts, options["--break"]);
  const auto with = enum_named<Fault>(kFaultNames, options["--with"]);
  if (!broken || (!with && !options["--with"].empty()) || number("--seeds") + number("--replay") == 0)
    throw UserError(
        "usage: simulate --seeds N [--first SEED] [--with FAULT] | --replay SEED, and [--break "
        "claim|guard|token|renewal|fence]");
  if (number("--replay") != 0) return run_scenario(number("--replay"), *broken, true).violation.empty() ? 0 : 1;

  auto totals = run_seeds(number("--first"), number("--seeds"), *broken, with);
  for (const auto& [seed, violation] : totals.violations) fmt::print("seed {}: {}\n", seed, violation);
  if (*broken != Broken::nothing) {
    fmt::print("a broken {} was {}\n", options["--break"], totals.violations.empty() ? "NOT caught" : "caught");
    // The same seed must be sound with nothing broken, or it has caught something else.
    return !totals.violations.empty() &&
                   run_scenario(totals.violations.begin()->first, Broken::nothing, false).violation.empty()
               ? 0
               : 1;
  }
  bool had_every_fault = true;
  for (std::size_t kind = 0; kind < std::size(kFaultNames); ++kind) {
    const int times = totals.faults[static_cast<Fault>(kind)];
    fmt::print("{:>8} {}\n", times, kFaultNames[kind]);
    had_every_fault = had_every_fault && times > 0;
  }
  fmt::print("{} seeds, {} with a violation\n", totals.seeds, totals.violations.size());
  return totals.violations.empty() && (with ? totals.faults[*with] > 0 : had_every_fault) ? 0 : 1;
}

}  // namespace
}  // namespace stint::simulation

int main(int argc, char** argv) {
  try {
    return stint::simulation::simulate({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "simulate: %s\n", error.what());
    return 2;
  }
}
