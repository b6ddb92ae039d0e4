#include "tests/simulation/model.hpp"

#include <algorithm>

#include "engine/records/codec.hpp"
#include "engine/workflow/wrappers.hpp"
#include "transfer/sha256.hpp"

namespace stint::simulation {

Model::Model(World& world)
    : takes_checkpoints(world.timeline.one_in(3)),
      world_(world),
      shape_(static_cast<Shape>(world.timeline.between(0, 2))) {
  auto& dice = world.timeline;
  if (dice.one_in(2)) total_jobs = static_cast<int>(dice.between(1, 5));
  const auto lookahead = dice.between(0, 3);
  const auto members = dice.between(1, dice.one_in(4) ? 3 : 2);
  chunks_ = dice.between(2, 3);
  settings_ = fmt::format(
      "CONFIG: {{LOOKAHEAD: {}, TOTALJOBS: {}, RETRIALS: 9, SAFETYSLEEPTIME: 20, HEARTBEAT: 4, MIN_ARRAY: 2}}\n"
      "EXPERIMENT: {{MEMBERS: 'm[1-{}]', NUMCHUNKS: {}}}\n",
      lookahead, total_jobs.value_or(-1), members, chunks_);
  is_wrapped = dice.one_in(3);
  if (!is_wrapped && dice.one_in(3)) concurrent = static_cast<int>(dice.between(1, 2));
  if (!is_wrapped) return;
  const auto* model = shape_ == Shape::diamond ? "ATM OCE SIM" : "SIM";
  const auto* more = std::array{"", " POST", " INI POST"}.at(static_cast<std::size_t>(dice.between(0, 2)));
  const auto type = workflow::kWrapperTypeNames[dice.between(0, 3)];
  const auto most = dice.between(2, 6);
  settings_ +=
      fmt::format("WRAPPERS: {{W: {{TYPE: {}, JOBS_IN_WRAPPER: {}{}, MAX_WRAPPED: {}, EXTEND_WALLCLOCK: {}}}}}\n", type,
                  model, more, most, dice.between(0, 1));
}

// The frozen workflow is only its number here.
int Model::revision() const {
  const auto* frozen = world_.find(layout.frozen());
  return frozen != nullptr ? static_cast<int>(parse_integer(frozen->content).value_or(0)) : 0;
}

// The first reload outdates the slots that are queued, and the second does not.
std::string Model::workflow() const {
  const auto section = [&](std::string_view name, std::string_view running, std::string_view parents,
                           std::string_view restart) {
    return fmt::format(
        "  {0}: {{RUNNING: {1}, DEPENDENCIES: '{2}', SCRIPT: x, {4} RECOVERY: {{TIMEOUTS: 9}},\n"
        "    SEAL: {{RESTARTS: '{3}', OUTPUTS: '%MEMBER%_{0}_%CHUNK%.out'}}}}\n",
        name, running, parents, restart,
        name == "POST" && concurrent ? fmt::format("CONCURRENT: {},", *concurrent) : "");
  };
  const auto* restart = shape_ == Shape::in_place ? "%MEMBER%.rst" : "%MEMBER%_%TASKTYPE%_%CHUNK%.rst";
  auto text = settings_ + "DEFAULT: {EXPID: sim, HPCARCH: c}\nPLATFORMS: {c: {TYPE: slurm, WALLCLOCK: '00:01'" +
              (revision() > 0 ? ", PARTITION: other" : "") + "}}\nJOBS:\n" + section("INI", "member", "", restart);
  if (shape_ == Shape::diamond) {
    text += section("ATM", "chunk", "INI SIM-1", restart) + section("OCE", "chunk", "INI SIM-1", restart) +
            section("SIM", "chunk", "ATM OCE", restart);
  } else {
    text += section("SIM", "chunk", "INI SIM-1", restart);
  }
  return text + section("POST", "chunk", "SIM", "");
}

std::string Model::content(const std::string& job, const std::string& path, const std::string& inputs) {
  return fmt::format("{:016x}$", std::hash<std::string>()(job + path + inputs));
}

void Model::learn(const graph::Graph& graph) {
  const auto file = [&](graph::JobId job, std::string_view kind) {
    const auto place = graph.place(job);
    const auto& member = graph.workflow().experiment.members.at(static_cast<std::size_t>(place.member));
    if (kind == "rst" && shape_ == Shape::in_place) return fmt::format("/run/work/{}.rst", member);
    return fmt::format("/run/work/{}_{}_{}.{}", member, graph.workflow().sections[place.section].name,
                       std::max(place.chunk, 1), kind);
  };
  std::map<std::pair<std::uint32_t, graph::JobId>, std::string> in_order;
  for (graph::JobId id = 0; id < graph.size(); ++id) in_order[{graph.depth(id), id}] = graph.name(id);
  for (const auto& [rank, name] : in_order) {
    const auto id = rank.second;
    auto& job = jobs[name];
    const bool is_post = name.ends_with("POST");
    std::string inputs;
    for (const auto& parent : graph.parents(id)) {
      job.parents.push_back(graph.name(parent.job));
      if (job.parents.back().ends_with("INI") && graph.place(id).chunk > 1) continue;
      job.reads.push_back(file(parent.job, is_post ? "out" : "rst"));
      inputs += jobs.at(job.parents.back()).writes.at(job.reads.back());
    }
    for (const auto* kind : {"out", "rst"}) {
      if (!is_post || kind[0] == 'o') job.writes[file(id, kind)] = content(name, file(id, kind), inputs);
    }
  }
}

void Model::script_starts(const std::string& job) {
  if (++jobs.at(job).live_scripts > 1) world_.violate(job + " runs twice at once");
  if (is_sealed(job)) world_.violate(job + " runs though it is sealed");
  const bool was_withdrawn = world_.find(layout.job(job) / "withdrawn.json") != nullptr;
  if (jobs.at(job).is_kept_back) world_.violate(job + " runs though it is held, or the campaign is stopped");
  if (was_withdrawn && !world_.has_had(Fault::restart_rots) && !world_.has_had(Fault::user_reruns) &&
      !world_.has_had(Fault::user_skips))
    world_.violate(job + " runs again, though no file was damaged");
  check_parents(job, job);
}

void Model::check_parents(const std::string& of, const std::string& job) {
  for (const auto& parent : jobs.at(of).parents) {
    // A seal can be withdrawn under a job that has just been claimed, which is then stopped.
    const bool has_been_sealed = is_sealed(parent) || world_.find(layout.job(parent) / "withdrawn.json") != nullptr;
    if (has_been_sealed) continue;
    jobs.at(parent).was_skipped ? check_parents(parent, job)
                                : world_.violate(fmt::format("{} runs before {} is sealed", job, parent));
  }
}

bool Model::has_open_claim(const std::string& job) const {
  int last = 0;
  while (world_.find(layout.attempt_file(job, last + 1, "claim")) != nullptr) ++last;
  return last > 0 && world_.find(layout.attempt_file(job, last, "end")) == nullptr;
}

void Model::maybe_rot() {
  Strings candidates;
  for (const auto& [name, job] : jobs) {
    if (!is_sealed(name) && std::ranges::all_of(job.parents, [&](const auto& parent) { return is_sealed(parent); })) {
      candidates.insert(candidates.end(), job.reads.begin(), job.reads.end());
    }
  }
  // No check can see damage that comes between itself and the read, or between a write and its seal.
  for (const auto& [name, job] : jobs) {
    const auto is_unsealed_result = [&](const auto& write) {
      return world_.find(write.first) != nullptr && world_.find(write.first)->content == write.second;
    };
    const bool is_at_work = job.live_scripts > 0 || has_open_claim(name) ||
                            (!is_sealed(name) && std::ranges::any_of(job.writes, is_unsealed_result));
    if (!is_at_work) continue;
    std::erase_if(candidates, [&](const auto& path) {
      return std::ranges::count(job.reads, path) > 0 || job.writes.contains(path);
    });
  }
  if (candidates.empty() || !world_.strikes(Fault::restart_rots, 4)) return;
  const auto file =
      world_.files.find(candidates[static_cast<std::size_t>(world_.timeline.between(0, std::ssize(candidates) - 1))]);
  if (file == world_.files.end()) return;
  world_.trace("rots: " + file->first);
  if (file->second.lost_byte == 0) file->second.lost_byte = std::exchange(file->second.content[0], '!');
  if (world_.timeline.one_in(3)) world_.files.erase(file);
}

void Model::check_results() {
  for (const auto& [name, job] : jobs) {
    const auto* text = world_.find(layout.job(name) / "seal.json");
    if (text == nullptr) return world_.violate(name + " has no seal at the end");
    const auto sealed = records::decode<records::Seal>(text->content, name).snapshot.files;
    if (sealed.size() != job.writes.size()) world_.violate(name + " sealed other files than it wrote");
    for (const auto& file : sealed) {
      const auto& expected = job.writes.at(file.path);
      if (file.sha256 != transfer::sha256_of_text(expected))
        world_.violate(file.path + " was sealed with other bytes than an undisturbed run's");
      const auto* on_disk = world_.find(file.path);
      // Damage that came after a file's last reader stays, and a restart under a fixed name has moved on.
      const bool may_differ = file.is_restart && shape_ == Shape::in_place
                                  ? !name.ends_with(fmt::format("_{}_SIM", chunks_))
                                  : world_.has_had(Fault::restart_rots) && !name.ends_with("POST");
      if (!may_differ && (on_disk == nullptr || on_disk->content != expected))
        world_.violate(file.path + " was sealed, and is lost");
    }
  }
}

}  // namespace stint::simulation
