#include "tests/simulation/node.hpp"

#include "base/error.hpp"
#include "engine/runner/attempt/archiving.hpp"
#include "engine/runner/files/checkpoint.hpp"
#include "transfer/sha256.hpp"

namespace stint::simulation {
namespace {

std::string variable(const runner::Launch& launch, const std::string& name) {
  for (const auto& entry : launch.variables) {
    if (entry.starts_with(name + "=")) return entry.substr(name.size() + 1);
  }
  return {};
}

}  // namespace

void Node::set_heartbeat(Time interval, std::function<bool()> beat) {
  beat_ = std::move(beat);
  ++heartbeat_generation_;
  if (beat_) beat_later(interval, heartbeat_generation_);
}

void Node::beat_later(Time interval, int generation) {
  world_.timeline.after(interval, [this, interval, generation] {
    if (generation != heartbeat_generation_) return;
    try {
      runner_has_term = !beat_() || runner_has_term;
    } catch (const Failure& error) {
      world_.trace(error.what());
    }
    beat_later(interval, generation);
  });
}

Strings Node::hash_files(const std::vector<host::Path>& paths) {
  Strings hashes;
  for (const auto& path : paths) {
    sleep(world_.timeline.between(10, 500));
    if (is_stopping()) throw runner::Stopped();
    const auto* file = world_.find(path);
    if (file == nullptr) throw Failure("cannot open {}", path.string());
    // A blind guard takes a damaged file for the one that was sealed.
    auto content = file->content;
    if (world_.broken == Broken::guard && file->lost_byte != 0) content[0] = file->lost_byte;
    hashes.push_back(transfer::sha256_of_text(content));
  }
  return hashes;
}

std::string Node::hash_start(const host::Path& path, std::int64_t bytes) {
  return transfer::sha256_of_text(host_.read_file(path).value_or("").substr(0, static_cast<std::size_t>(bytes)));
}

std::optional<std::string> Node::defect_of(const host::Path& path, const host::Path& /*like*/) {
  // Only some damage shows, as only NetCDF files have a header to be held against.
  const auto* file = world_.find(path);
  return file != nullptr && file->content == "truncated" ? std::optional<std::string>("it is truncated") : std::nullopt;
}

void Node::copy_whole(const host::Path& from, const host::Path& to) {
  const auto content = host_.read_file(from);
  if (!content) throw Failure("cannot open {}", from.string());
  host_.write_file(to, *content, host::Durability::synced);
}

bool Node::remove_tree(const host::Path& path) {
  world_.pause();
  world_.files.erase(world_.files.lower_bound(path.native() + "/"), world_.files.lower_bound(path.native() + "0"));
  return true;
}

bool Node::work_for(Time span) {
  const auto may_go_on = [&] {
    return !(of_pack_ != nullptr ? of_pack_ : this)->script_has_term && !is_stopping() &&
           now() <= wall_at_.value_or(now());
  };
  for (const auto until = now() + span; now() < until && may_go_on();) sleep(kSecond / 2);
  return may_go_on();
}

// What transfer::archive promises, and the system tests show that it keeps.
transfer::ArchiveReport Node::archive(const transfer::ArchiveRequest& request) {
  const auto path_in = [](const std::string& folder, const std::string& name) {
    return (host::Path(folder) / name).string();
  };
  transfer::Manifest proven;
  Strings differing;
  for (const auto& name : request.only.value_or(Strings{})) {
    if (!work_for(world_.timeline.between(0, kSecond))) throw Failure("the archive was killed");
    const auto source = host_.read_file(path_in(request.from, name));
    const auto copy = host_.read_file(path_in(request.to, name));
    const auto hash = transfer::sha256_of_text(source.value_or(copy.value_or("")));
    if (hash != request.seals.at(name)) differing.push_back(name);
    if (!source || hash != request.seals.at(name)) continue;
    if (copy && copy != source) world_.write(path_in(request.to, name) + ".replaced" + host_.random_hex(6), *copy);
    host_.write_file(path_in(request.to, name), *source, host::Durability::synced);
    proven[name] = hash;
  }
  if (!differing.empty()) throw transfer::SourceDiffers(request.from, differing);
  std::erase_if(proven, [&](const auto& file) { return !request.may_purge(file.first); });
  if (!proven.empty()) request.before_purge(proven);
  for (const auto& [name, hash] : proven) {
    world_.pause();
    const auto path = path_in(request.from, name);
    if (const auto* file = world_.find(path); file == nullptr || transfer::sha256_of_text(file->content) != hash)
      continue;
    world_.trace("purges: " + path);
    model_.check_removal(path);
    world_.files.erase(path);
  }
  return {};
}

int Node::script(const runner::AttemptFiles& attempt_files, bool resumes) {
  const auto& name = attempt_files.order.job;
  auto& dice = world_.timeline;
  const auto& job = model_.jobs.at(name);
  const auto halfway = "/run/work/" + name + ".halfway";
  const int status_on_term = dice.one_in(2) ? 0 : 143;
  auto inputs = resumes ? "" : std::to_string(job.version);
  const bool has_legs = model_.design.has_legs && job.section == "SIM";
  const auto restart =
      has_legs ? std::ranges::find_if(job.writes, [](const auto& file) { return file.first.ends_with(".rst"); })->first
               : "";
  for (const auto& path : resumes ? Strings{has_legs ? restart : halfway} : job.reads)
    inputs += host_.read_plainly(path).value_or("missing");
  if (const auto status = model_.on_script ? model_.on_script(name) : std::nullopt) return *status;
  if (attempt_files.order.archive) {
    if (!attempt_files.job_record().is_open(attempt_files.attempt)) return 1;
    runner::run_archive(attempt_files);
    return 0;
  }
  if (!work_for(dice.between(0, 2) * kSecond)) return status_on_term;
  // A checkpoint lies beyond the blow-up.
  if (job.blows_up && !std::exchange(has_remedy_, false) && !resumes) {
    host_.write_file(attempt_files.ledger.layout.log(name, attempt_files.attempt), "CFL violated\n",
                     host::Durability::synced);
    return 1;
  }
  if (has_legs && !resumes) {
    host_.write_file(restart, inputs, host::Durability::synced);
    if (!attempt_files.job_record().is_open(attempt_files.attempt)) return 1;
    attempt_files.mark(attempt_files.attempt, journal::Mark::continued);
    return 0;
  }
  if (model_.design.takes_checkpoints && !resumes) {
    host_.write_file(halfway, inputs, host::Durability::synced);
    if (!attempt_files.job_record().is_open(attempt_files.attempt)) return 1;
    auto own = attempt_files;
    runner::add_checkpoint(own, {halfway});
  }
  for (const auto& [path, expected] : job.writes) host_.write_file(path, "half written", host::Durability::synced);
  for (const auto& path : job.removes) world_.files.erase(path);
  if (!work_for(world_.strikes(Fault::script_hangs, 12) ? 1000 * kSecond : kSecond)) return status_on_term;
  if (world_.strikes(Fault::script_fails, 10)) return 1;
  for (const auto& [path, expected] : job.writes) {
    host_.write_file(path,
                     world_.strikes(Fault::output_truncated, 20) ? "truncated" : Model::content(name, path, inputs),
                     host::Durability::synced);
  }
  return 0;
}

// After Slurm's TERM, ranks may write on until KillWait has passed.
bool Node::leave_ranks(const std::string& name) {
  auto& slot = of_pack_ != nullptr ? *of_pack_ : *this;
  if (!slot.script_has_term || !world_.strikes(Fault::ranks_linger, 1)) return false;
  const Time span = world_.timeline.between(3, 20) * kSecond;
  slot.ranks_end = std::max(slot.ranks_end, now() + span + 1);
  ++model_.jobs.at(name).live_scripts;
  world_.timeline.after(span, [this, name] {
    auto& job = model_.jobs.at(name);
    --job.live_scripts;
    for (const auto& [path, expected] : job.writes) {
      if (now() >= world_.disk_full_until) world_.write(path, "written while dying");
    }
  });
  return true;
}

// The status of a remedy or a criterion. Nothing for a script.
std::optional<int> Node::run_command(const runner::Launch& launch, const std::string& name) {
  if (std::ranges::count(launch.argv, "mend") > 0) {
    has_remedy_ = true;
    return 0;
  }
  if (std::ranges::count(launch.argv, "is_settled") == 0) return std::nullopt;
  sleep(world_.timeline.between(0, kSecond));
  return model_.jobs.at(name).chunk == model_.design.settles_at ? 0 : 1;
}

runner::Exit Node::run(const runner::Launch& launch) {
  const auto name = variable(launch, "STINT_JOB");
  const auto attempt =
      static_cast<int>(parse_integer(split(variable(launch, "STINT_ATTEMPT"), '/').back()).value_or(0));
  if (const auto status = run_command(launch, name)) return {.status = *status};
  wall_at_ = launch.wall_at;
  model_.script_starts(name);
  is_in_script = true;
  if (on_script) on_script();
  world_.trace("script starts: " + name);
  // The script also dies with a runner that is killed, as it does in a job's cgroup.
  const std::unique_ptr<int, void (*)(int*)> alive(&model_.jobs.at(name).live_scripts, [](int* count) { --*count; });
  runner::Exit exit{.status = 1};
  try {
    // As the runner's own commands do, in a script's place.
    journal::Ledger ledger(host_, model_.layout);
    if (!variable(launch, "STINT_WITHOUT_FOLDER").empty()) ledger.layout.without_folder = name;
    const auto order = model_.jobs.at(name).record.claimed_order;
    if (!order) throw Failure("{} has no order", name);
    exit.status = script({*this, ledger, *order, attempt}, !variable(launch, "STINT_RESUME").empty());
  } catch (const std::exception& error) {
    world_.trace(error.what());
  }
  is_in_script = false;
  if (now() > wall_at_.value_or(now())) exit.cause = runner::Exit::Cause::wall;
  if (is_stopping()) exit.cause = runner::Exit::Cause::stopped;
  exit.is_quiet = !leave_ranks(name);
  return exit;
}

}  // namespace stint::simulation
