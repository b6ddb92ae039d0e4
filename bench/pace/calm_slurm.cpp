#include "bench/pace/calm_slurm.hpp"

#include <ctime>

#include "tests/simulation/batch_script.hpp"

namespace stint::simulation {
namespace {

constexpr Time kMinJobAge = 300 * kSecond;

// Long enough that events seldom fall into one step of the daemon, which is its dearest case.
Time usual_length(std::string_view job) {
  return (job.ends_with("SIM") ? 1800 : job.ends_with("POST") ? 300 : 30) * kSecond;
}

}  // namespace

double cpu_seconds() {
  timespec used{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

CalmSlurm::CalmSlurm(World& world, const Campaign& campaign)
    : world_(world), campaign_(campaign), ledger_(host_, campaign.layout), is_sealed_(campaign.graph.size()) {
  world.slurm = [this](const host::Command& command) {
    const auto before = cpu_seconds();
    auto result = answer(command);
    own_cpu_seconds += cpu_seconds() - before;
    return result;
  };
}

void CalmSlurm::later(Time delay, std::function<void()> action) {
  world_.timeline.after(delay, [this, action = std::move(action)] {
    const auto before = cpu_seconds();
    action();
    own_cpu_seconds += cpu_seconds() - before;
  });
}

host::CommandResult CalmSlurm::answer(const host::Command& command) {
  if (command.argv[0] == "sbatch") return {.out = submit(command)};
  if (command.argv[0] == "scontrol" && command.argv[1] == "show") return {.out = "MaxArraySize = 1001\n"};
  if (command.argv[0] == "sinfo") return {.out = "all*|infinite|up|8|1|8\n"};
  if (command.argv[0] != "squeue") throw Failure("a calm campaign has no need of {}", join(command.argv, " "));
  host::CommandResult result;
  for (const auto& [id, job] : jobs_) result.out += fmt::format("{}|{}|None|{}\n", id, job.state, job.name);
  return result;
}

std::string CalmSlurm::submit(const host::Command& command) {
  Job job;
  bool is_array = false;
  for (const auto& argument : command.argv) {
    if (argument.starts_with("--job-name=")) job.name = split(argument, '=')[1];
    is_array = is_array || argument.starts_with("--array=");
    for (const auto& id : argument.starts_with("--dependency=") ? split(argument, ':') : Strings{}) {
      if (jobs_.contains(id) && jobs_.at(id).state != "COMPLETED") job.after.insert(id);
    }
  }
  auto number = std::to_string(++last_id_);
  int task = 0;
  for (const auto& argv : commands_in(command.input)) {
    const auto id = is_array ? fmt::format("{}_{}", number, task++) : number;
    job.token = argv.at(4);
    job.first = argv.at(5);
    jobs_[id] = job;
    if (job.after.empty()) later(kSecond, [this, id] { start(id); });
  }
  return number;
}

void CalmSlurm::start(const std::string& id) {
  auto& job = jobs_.at(id);
  auto number = campaign_.graph.find(job.first).value_or(0);
  while (is_sealed_[number]) ++number;
  const auto name = campaign_.graph.name(number);
  const auto record = ledger_.read(name);
  if (!record.is_ordered ||
      !ledger_.append(name, journal::Claimed{1, {job.token, id, "node", world_.timeline.now()}, record.entries}))
    throw Failure("the slot {} cannot run {}", id, name);
  job.state = "RUNNING";
  ledger_.post({.slot = job.token, .job = name});
  const auto length = usual_length(name);
  later(world_.timeline.between(length * 8 / 10, length * 12 / 10), [this, id, name] { finish(id, name); });
}

void CalmSlurm::finish(const std::string& id, const std::string& name) {
  const auto now = world_.timeline.now();
  const auto number = campaign_.graph.find(name).value_or(0);
  const std::string hash(64, 'a');
  journal::Seal seal{1, now, {.parents = {{name, hash}}}, hash};
  if (campaign_.declares(number).files())
    seal.snapshot.files.push_back({.path = campaign_.layout.root / name, .is_restart = true, .sha256 = hash});
  if (campaign_.declares(number).files()) {
    ledger_.append(name, journal::Started{1});
    ledger_.append(name, journal::Exited{1, seal.snapshot});
  }
  ledger_.append(name, journal::Sealed{seal});
  ledger_.post({.slot = jobs_.at(id).token, .job = name, .has_ended = true});
  is_sealed_[number] = true;
  end(id);
  later(kMinJobAge, [this, id] { jobs_.erase(id); });
}

void CalmSlurm::end(const std::string& id) {
  jobs_.at(id).state = "COMPLETED";
  for (auto& [other, job] : jobs_) {
    if (job.after.erase(id) > 0 && job.after.empty())
      later(world_.timeline.between(1, 60) * kSecond, [this, next = other] { start(next); });
  }
}

}  // namespace stint::simulation
