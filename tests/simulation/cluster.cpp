#include "tests/simulation/cluster.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "engine/runner/slot/slot.hpp"
#include "tests/simulation/batch_script.hpp"

namespace stint::simulation {
namespace {

constexpr Time kMinJobAge = 30 * kSecond;
constexpr Time kKillWait = 30 * kSecond;

std::string option(const host::Command& command, std::string_view prefix) {
  for (const auto& argument : command.argv) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

host::CommandResult error(std::string text) { return {.status = 1, .err = std::move(text)}; }

}  // namespace

Cluster::Cluster(World& world, Model& model) : world_(world), model_(model) {
  world.slurm = [this](const host::Command& command) { return answer(command); };
  tick();
}

Cluster::Job* Cluster::find(const std::string& id) {
  const auto found = std::ranges::find(jobs_, id, &Job::id);
  return found == jobs_.end() ? nullptr : &*found;
}

bool Cluster::is_idle() const {
  return std::ranges::all_of(jobs_, [](const Job& job) { return job.ended != 0 && !job.has_process; });
}

host::CommandResult Cluster::answer(const host::Command& command) {
  if (command.argv.at(1) == "defect") return {};
  auto& timeline = world_.timeline;
  if (world_.strikes(Fault::slurm_away, 25)) away_until_ = timeline.now() + timeline.between(1, 40) * kSecond;
  if (timeline.now() < away_until_) {
    timeline.sleep(9 * kSecond);
    return error("Unable to contact slurm controller (connect failure)");
  }
  const auto& program = command.argv[0];
  if (program == "sbatch") return sbatch(command);
  if (program == "scontrol" && command.argv[1] == "show") return {.out = "MaxArraySize = 2\n"};
  if (program == "scontrol" && command.argv[1] == "write") return {.out = "#!/bin/bash\nexport SLURM_EXPORT_ENV=ALL\n"};
  if (command.argv.at(1) == "--all" && program == "scontrol") return {};
  if (program == "sacct") return error("Slurm accounting storage is disabled");
  if (program == "sinfo") return {.out = "all*|infinite|up|8|1|8\n"};
  if (program == "squeue" && contains(option(command, "--format="), "%E")) return ties();
  if (program == "squeue") return squeue(option(command, "--jobs="));
  world_.trace(join(command.argv, " "));
  if (program == "scontrol" && option(command, "StartTime=").empty()) {
    auto* job = find(option(command, "JobId="));
    if (job->state != "PENDING") return error("Job is no longer pending execution");
    job->after = words(option(command, "Dependency=afterany"), ":");
  }
  for (const auto& id : program == "scancel" && !ignores_scancel ? command.argv : Strings{}) {
    auto* job = find(id);
    if (job != nullptr && job->state == "PENDING") end(*job, "CANCELLED");
    if (job != nullptr && option(command, "--state=").empty()) terminate(*job, "CANCELLED", "None");
  }
  return {};
}

host::CommandResult Cluster::sbatch(const host::Command& command) {
  if (world_.strikes(Fault::queue_full, 8)) return error("sbatch: error: QOSMaxSubmitJobPerUserLimit");
  const auto name = world_.broken == Broken::token ? "sim" : option(command, "--job-name=");
  const auto argv = commands_in(command.input);
  const auto after = words(option(command, "--dependency=afterany"), ":");
  if (world_.strikes(Fault::sbatch_lands_late, 10)) {
    world_.timeline.after(world_.timeline.between(1, 30) * kSecond, [=, this] { add(name, argv, after, true); });
    return error("Socket timed out on send/recv operation");
  }
  if (world_.strikes(Fault::sbatch_makes_twins, 4)) add(name, argv, after, true);
  const bool is_from_leg = !contains(command.input, "#SBATCH");
  const auto id = add(name, argv, after, is_from_leg);
  if (world_.strikes(Fault::sbatch_times_out, 8)) return error("Socket timed out on send/recv operation");
  return {.out = id + ";cluster\n"};
}

std::string Cluster::add(const std::string& name, const std::vector<Strings>& tasks, const Strings& after,
                         bool is_unknown) {
  auto id = std::to_string(++last_id_);
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    const auto& argv = tasks[task];
    jobs_.push_back({.id = tasks.size() > 1 ? fmt::format("{}_{}", id, task) : id,
                     .name = name,
                     .argv = argv,
                     .after = after,
                     .is_unknown = is_unknown});
    world_.trace(fmt::format("sbatch {} {} {} after {}", jobs_.back().id, name,
                             join({argv.begin() + 5, argv.end()}, " "), join(after, ",")));
  }
  check_total_jobs();
  return id;
}

void Cluster::lose_track() {
  for (auto& job : jobs_) job.is_unknown = true;
}

void Cluster::cut_off_running_jobs() {
  for (auto& job : jobs_) {
    if (job.state == "RUNNING") end(job, "NODE_FAIL");
  }
}

void Cluster::time_out_running_jobs() {
  for (auto& job : jobs_) terminate(job, "TIMEOUT", "TimeLimit");
}

void Cluster::cancel_next_slot_of(const std::string& section) {
  const auto slot = std::ranges::find_if(jobs_, [&](const Job& each) {
    return each.state == "PENDING" && model_.jobs.at(each.argv.at(5)).section == section;
  });
  slot != jobs_.end() ? end(*slot, "CANCELLED") : world_.violate(section + " has no slot to cancel");
}

// Of twins, which share a name and a task, either may be the one that the daemon goes by.
void Cluster::check_total_jobs() {
  std::set<std::string> unknown;
  for (const auto& job : jobs_) {
    if (job.is_unknown) unknown.insert(job.argv.at(4));
  }
  const auto live = std::ranges::count_if(jobs_, [&](const Job& job) {
    return (job.state == "PENDING" || job.state == "RUNNING") && !unknown.contains(job.argv.at(4));
  });
  if (const auto most = model_.design.total_jobs; most && live > *most)
    world_.violate(fmt::format("{} slots are queued or running, and TOTALJOBS is {}", live, *most));
}

// It goes by the scripts in jobs that Slurm shows as running. One on a node that is cut off is beyond any scheduler.
void Cluster::check_concurrent() {
  const auto at_work = std::ranges::count_if(jobs_, [&](const Job& job) {
    return job.state == "RUNNING" && job.node->is_in_script && model_.jobs.at(job.argv.at(5)).section == "POST";
  });
  if (const auto most = model_.design.concurrent; most && at_work > *most)
    world_.violate(fmt::format("{} scripts of POST run, and CONCURRENT is {}", at_work, *most));
}

host::CommandResult Cluster::squeue(const std::string& only_id) {
  host::CommandResult result;
  if (only_id.empty() && world_.strikes(Fault::squeue_empty, 3)) {
    lose_track();
    return result;
  }
  for (const auto& job : jobs_) {
    const bool is_forgotten = job.ended != 0 && world_.timeline.now() - job.ended > kMinJobAge;
    if (!is_forgotten && (only_id.empty() || contains("," + only_id + ",", "," + job.id + ",")))
      result.out += fmt::format("{}|{}|{}|{}\n", job.id, job.state, job.reason, job.name);
  }
  return result.out.empty() && !only_id.empty() ? error("slurm_load_jobs error: Invalid job id specified") : result;
}

host::CommandResult Cluster::ties() const {
  host::CommandResult result;
  for (const auto& job : jobs_) {
    if (job.ended == 0)
      result.out += fmt::format("{}|{}|afterany:{}|{}\n", job.id, job.state, join(job.after, ":"), job.name);
  }
  return result;
}

void Cluster::tick() {
  for (auto& job : jobs_) {
    if (job.ended != 0 || world_.timeline.now() < away_until_) continue;
    const bool is_free = std::ranges::all_of(job.after, [&](const std::string& id) { return find(id)->ended != 0; });
    if (job.state == "PENDING" && is_free && !world_.timeline.one_in(4)) start(job);
    world_.timeline.after(world_.timeline.between(0, 999), [this, &job] { disturb(job); });
  }
  model_.maybe_rot();
  world_.timeline.after(kSecond, [this] { tick(); });
}

void Cluster::start(Job& job) {
  job.state = "RUNNING";
  job.has_process = true;
  job.node = std::make_unique<Node>(world_, model_);
  job.node->on_script = [this] { check_concurrent(); };
  job.children = std::make_unique<SimulatedChildren>(world_, model_, *job.node);
  const runner::Slot slot{job.argv.at(4),
                          job.argv.at(5),
                          parse_integer(job.argv.at(6)).value_or(0),
                          {.slurm_id = job.id, .nodes = "n" + job.id, .started = world_.timeline.now()}};
  job.process = world_.timeline.start([this, &job, slot] {
    journal::Ledger ledger(job.node->host(), model_.layout);
    try {
      if (job.argv.at(2) == "pool") run_pool(job, ledger, slot);
      std::vector<runner::Stretch> stretches;
      for (std::size_t at = 9; at + 1 < job.argv.size(); at += 2) stretches.push_back({job.argv[at], job.argv[at + 1]});
      if (!stretches.empty())
        run_pack(*job.node, ledger, *job.children, slot, parse_integer(job.argv[8]).value_or(1), stretches);
      const auto note = job.argv[2] == "slot" ? run_slot(*job.node, ledger, slot) : journal::Note{};
      world_.trace(fmt::format("slot {} ends: {} {}", job.id, note.job, note.why_empty));
    } catch (const Failure& failure) {
      world_.trace(failure.what());
    }
    if (const Time left = job.node->ranks_end - world_.timeline.now(); left > 0) world_.timeline.sleep(left);
    end(job, job.final_state.empty() ? "COMPLETED" : job.final_state);
    job.has_process = false;
  });
  world_.timeline.after((slot.seconds + world_.timeline.between(0, 30)) * kSecond,
                        [this, &job] { terminate(job, "TIMEOUT", "TimeLimit"); });
}

// With more than one core, it has two nodes.
void Cluster::run_pool(Job& job, journal::Ledger& ledger, runner::Slot slot) {
  const auto cores = parse_integer(job.argv.at(8)).value_or(1);
  slot.node_log = model_.layout.slot_log(slot.token);
  slot.claim.cores = static_cast<int>(cores);
  ledger.post({.slot = slot.token, .has_begun_pool = true});
  const auto second = std::make_shared<std::optional<runner::PoolEnd>>();
  if (cores > 1) {
    job.second_node = std::make_unique<Node>(world_, model_, job.node.get());
    auto& workers = job.workers.emplace_back(world_, model_, *job.node);
    job.second_process = world_.timeline.start([=, this, &job, &workers] {
      journal::Ledger own(job.second_node->host(), model_.layout);
      *second = run_pool_node(*job.second_node, own, workers, slot, {job.argv.at(9), cores / 2, 0, cores});
    });
  }
  auto end = run_pool_node(*job.node, ledger, job.workers.emplace_back(world_, model_, *job.node), slot,
                           {job.argv.at(9), cores - cores / 2, 0, cores});
  while (cores > 1 && !*second) world_.timeline.sleep(200);
  end.busy_core_ms += second->value_or(runner::PoolEnd{}).busy_core_ms;
  end.has_left_work = end.has_left_work && second->value_or(runner::PoolEnd{}).has_left_work;
  end_pool(*job.node, ledger, slot, end);
}

void Cluster::disturb(Job& job) {
  if (job.ended != 0 || job.state == "COMPLETING") return;
  auto& blows = blows_[model_.design.wrapper.empty() ? model_.jobs.at(job.argv.at(5)).member : ""];
  const auto strikes = [&](Fault fault) {
    return blows < (world_.allows(Fault::disk_full) ? 1 : 2) &&
           world_.strikes(fault, job.state == "PENDING" ? 60 : 15) && ++blows > 0;
  };
  if (job.state == "PENDING") {
    if (strikes(Fault::scancel)) end(job, "CANCELLED");
  } else if (strikes(Fault::early_wall)) {
    terminate(job, "TIMEOUT", "TimeLimit");
  } else if (strikes(Fault::scancel)) {
    terminate(job, "CANCELLED", "None");
  } else if (strikes(Fault::node_cut_off)) {
    end(job, "NODE_FAIL");  // Its runner and script live on.
  } else if (const bool node_dies = strikes(Fault::node_dies); node_dies || strikes(Fault::runner_killed)) {
    if (!node_dies && (job.children->kill_one() || std::ranges::any_of(job.workers, &SimulatedWorkers::kill_one)))
      return;
    kill(job);
    end(job, node_dies ? "NODE_FAIL" : "FAILED");
  }
}

void Cluster::terminate(Job& job, const std::string& final_state, const std::string& reason) {
  if (job.state != "RUNNING") return;
  world_.trace(fmt::format("slot {} gets TERM", job.id));
  job.state = "COMPLETING";
  job.reason = reason;
  job.final_state = final_state;
  if (job.argv.at(2) == "pool")
    world_.files[model_.layout.slot_log(job.argv.at(4))] = {
        fmt::format("*** JOB {} CANCELLED AT noon{} ***\n", job.id,
                    final_state == "TIMEOUT" ? " DUE TO TIME LIMIT" : ""),
        world_.timeline.now() * 1'000'000};
  job.node->script_has_term = true;
  world_.timeline.after(world_.timeline.between(0, 1500), [&job] { job.node->runner_has_term = true; });
  world_.timeline.after(kKillWait, [this, &job] {
    kill(job);
    end(job, job.final_state);
  });
}

void Cluster::kill(Job& job) {
  world_.timeline.kill(job.process);
  job.children->kill_all();
  if (job.second_process) world_.timeline.kill(job.second_process);
  for (auto& workers : job.workers) {
    while (workers.kill_one()) continue;
  }
  job.has_process = false;
}

void Cluster::end(Job& job, const std::string& state) {
  if (job.ended != 0) return;
  world_.trace(fmt::format("slot {} is {}", job.id, state));
  job.state = state;
  job.ended = world_.timeline.now();
}

}  // namespace stint::simulation
