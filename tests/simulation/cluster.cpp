#include "tests/simulation/cluster.hpp"

#include <algorithm>

#include "engine/runner/slot.hpp"
#include "support/error.hpp"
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
  auto& timeline = world_.timeline;
  if (world_.strikes(Fault::slurm_away, 25)) away_until_ = timeline.now() + timeline.between(1, 40) * kSecond;
  if (timeline.now() < away_until_) {
    timeline.sleep(9 * kSecond);
    return error("Unable to contact slurm controller (connect failure)");
  }
  const auto& program = command.argv[0];
  if (program == "sbatch") return sbatch(command);
  if (program == "scontrol" && command.argv[1] == "show") return {.out = "MaxArraySize = 2\n"};
  if (program == "sacct") return error("Slurm accounting storage is disabled");
  if (program == "squeue") return squeue(option(command, "--jobs="));
  world_.trace(join(command.argv, " "));
  if (program == "scontrol" && option(command, "StartTime=").empty()) {
    auto* job = find(option(command, "JobId="));
    if (job->state != "PENDING") return error("Job is no longer pending execution");
    job->after = words(option(command, "Dependency=afterany"), ":");
  }
  for (const auto& id : program == "scancel" ? command.argv : Strings{}) {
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
    world_.timeline.after(world_.timeline.between(1, 30) * kSecond, [=, this] { add(name, argv, after); });
    return error("Socket timed out on send/recv operation");
  }
  if (world_.strikes(Fault::sbatch_makes_twins, 4)) add(name, argv, after);
  const auto id = add(name, argv, after);
  if (world_.strikes(Fault::sbatch_times_out, 8)) return error("Socket timed out on send/recv operation");
  return {.out = id + ";cluster\n"};
}

std::string Cluster::add(const std::string& name, const std::vector<Strings>& tasks, const Strings& after) {
  auto id = std::to_string(++last_id_);
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    const auto& argv = tasks[task];
    jobs_.push_back(
        {.id = tasks.size() > 1 ? fmt::format("{}_{}", id, task) : id, .name = name, .argv = argv, .after = after});
    world_.trace(fmt::format("sbatch {} {} {} after {}", jobs_.back().id, name,
                             join({argv.begin() + 5, argv.end()}, " "), join(after, ",")));
  }
  check_limit();
  return id;
}

void Cluster::check_limit() {
  // A slot that the daemon could not know of counts on top, until it is found.
  for (const auto fault :
       {Fault::database_lost, Fault::sbatch_lands_late, Fault::sbatch_makes_twins, Fault::squeue_empty}) {
    if (world_.has_had(fault)) return;
  }
  // The second for which a slot counts after its runner's last note is not carried over to a new engine.
  const bool is_engine_new = world_.timeline.now() < world_.engine_started + kSecond;
  const auto live = std::ranges::count_if(jobs_, [&](const Job& job) {
    return job.state == "PENDING" || (job.state == "RUNNING" && !(is_engine_new && model_.is_sealed(job.argv.at(5))));
  });
  const auto at_work = std::ranges::count_if(
      jobs_, [](const Job& job) { return job.state == "RUNNING" && job.argv.at(5).ends_with("POST"); });
  // Each of these can split a chain: it ends a slot unknown to the daemon, or stops a round of re-ties halfway.
  int splits = 0;
  for (const auto fault :
       {Fault::node_dies, Fault::node_cut_off, Fault::runner_killed, Fault::disk_full, Fault::slurm_away})
    splits += world_.has_had(fault) ? world_.faults.at(fault) : 0;
  // Whoever cancels a slot by hand releases the one behind it.
  if (model_.concurrent && at_work > *model_.concurrent + splits && !world_.has_had(Fault::scancel))
    world_.violate(fmt::format("{} slots of POST run, and CONCURRENT is {}", at_work, *model_.concurrent));
  if (model_.total_jobs && live > *model_.total_jobs)
    world_.violate(fmt::format("{} slots are queued or running, and TOTALJOBS is {}", live, *model_.total_jobs));
}

host::CommandResult Cluster::squeue(const std::string& only_id) {
  host::CommandResult result;
  if (only_id.empty() && world_.strikes(Fault::squeue_empty, 3)) return result;
  for (const auto& job : jobs_) {
    const bool is_forgotten = job.ended != 0 && world_.timeline.now() - job.ended > kMinJobAge;
    if (!is_forgotten && (only_id.empty() || contains("," + only_id + ",", "," + job.id + ",")))
      result.out += fmt::format("{}|{}|{}|{}\n", job.id, job.state, job.reason, job.name);
  }
  return result.out.empty() && !only_id.empty() ? error("slurm_load_jobs error: Invalid job id specified") : result;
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
  check_limit();
  job.node = std::make_unique<Node>(world_, model_);
  job.crew = std::make_unique<SimulatedCrew>(world_, model_, *job.node);
  const runner::Slot slot{job.argv.at(4),
                          job.argv.at(5),
                          parse_integer(job.argv.at(6)).value_or(0),
                          {.slurm_id = job.id, .nodes = "n" + job.id, .started = world_.timeline.now()}};
  job.process = world_.timeline.start([this, &job, slot] {
    records::Ledger ledger(job.node->host(), model_.layout);
    try {
      std::vector<runner::Stretch> stretches;
      for (std::size_t at = 9; at + 1 < job.argv.size(); at += 2) stretches.push_back({job.argv[at], job.argv[at + 1]});
      if (!stretches.empty())
        run_pack(*job.node, ledger, *job.crew, slot, parse_integer(job.argv[8]).value_or(1), stretches);
      const auto note = stretches.empty() ? run_slot(*job.node, ledger, slot) : records::Note{};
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

void Cluster::disturb(Job& job) {
  if (job.ended != 0 || job.state == "COMPLETING") return;
  auto& blows = blows_[model_.is_wrapped ? "" : job.argv.at(5).substr(0, 2)];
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
    if (!node_dies && job.crew->kill_one()) return;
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
  job.node->script_has_term = true;
  world_.timeline.after(world_.timeline.between(0, 1500), [&job] { job.node->runner_has_term = true; });
  world_.timeline.after(kKillWait, [this, &job] {
    kill(job);
    end(job, job.final_state);
  });
}

void Cluster::kill(Job& job) {
  world_.timeline.kill(job.process);
  job.crew->kill_all();
  job.has_process = false;
}

void Cluster::end(Job& job, const std::string& state) {
  if (job.ended != 0) return;
  world_.trace(fmt::format("slot {} is {}", job.id, state));
  job.state = state;
  job.ended = world_.timeline.now();
}

}  // namespace stint::simulation
