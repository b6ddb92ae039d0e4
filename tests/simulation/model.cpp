#include "tests/simulation/model.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "engine/journal/second_copy.hpp"
#include "transfer/sha256.hpp"

namespace stint::simulation {

Model::Model(World& world, Design of) : design(std::move(of)), world_(world) {
  world.on_link = [this](const std::string& path, std::string_view text) { follow(path, text); };
  world.on_append = [this](const std::string& path, std::string_view line) { follow_turn(path, line); };
  if (design.waits)
    world.timeline.after(world.timeline.between(0, 40 * kSecond), [&world] {
      world.files["/data/ready"] = {"here", world.timeline.now() * 1'000'000};
    });
  world.before_removal = [this](const std::string& path) { check_removal(path); };
}

// The frozen workflow is only its number here.
int Model::revision() const {
  const auto* frozen = world_.find(layout.frozen());
  if (frozen == nullptr) frozen = world_.find(journal::Layout{kSecondCopy}.frozen());
  return frozen != nullptr ? static_cast<int>(parse_integer(frozen->content).value_or(0)) : 0;
}

std::string Model::content(const std::string& job, const std::string& path, const std::string& inputs) {
  return fmt::format("{:016x}$", std::hash<std::string>()(job + path + inputs));
}

void Model::follow_batch(const std::string& path, std::string_view text) {
  for (const auto& block : path.ends_with(".records") ? journal::blocks_in(text) : std::vector<journal::Block>{}) {
    if (!block.job.empty()) follow(layout.entry(block.job, 1), block.entries.at(0));
  }
  const auto doubted = in_doubt_.extract(path);
  const auto job = words(host::Path(path).filename().string()).at(0);
  if (doubted && parse_integer(text) >= doubted.mapped().first)
    follow(layout.entry(job, doubted.mapped().first), doubted.mapped().second);
}

void Model::follow_turn(const std::string& path, std::string_view line) {
  if (!contains(path, "/turns/")) return;
  const auto fields = words(line.substr(1, line.find('{') - 1));
  const auto number = static_cast<int>(fields.size() == 2 ? parse_integer(fields[1]).value_or(0) : 0);
  if (number == 0) return;
  const auto batch = host::Path(path).stem().string();
  const auto fence = fmt::format("/run/pool/closed/{}/{}", batch, fields[0]);
  const std::string entry(line.substr(line.find('{')));
  if (world_.find(fmt::format("/run/pool/orders/{}.records", batch)) == nullptr) return;
  world_.find(fence) == nullptr ? follow(layout.entry(fields[0], number), entry)
                                : static_cast<void>(in_doubt_[fence + " cut"] = {number, entry});
}

void Model::follow(const std::string& path, std::string_view text) {
  const host::Path file = path;
  if (path.starts_with("/run/pool/")) return follow_batch(path, text);
  if (file.extension() != journal::kEntrySuffix) return;
  const auto name = file.parent_path().filename().string();
  auto& job = jobs.at(name);
  const auto number = parse_integer(file.stem().string()).value_or(0);
  const auto entry = decoder_.entry_in(std::string(text), file);
  auto& entries = entries_[name];
  const auto place = static_cast<std::size_t>(number - 1);
  if (place < entries.size()) {
    const auto is_seal = [](const journal::Entry& each) { return std::holds_alternative<journal::Sealed>(each); };
    // The second copy has only the outline of an order that is no longer needed.
    const bool is_outline = std::holds_alternative<journal::Ordered>(entry) &&
                            entry.index() == entries[place].index() && place + 1 < entries.size() &&
                            world_.find(layout.entry(name, static_cast<int>(number) + 1)) != nullptr;
    const bool is_put_back = is_outline || decoder_.text_of(entries[place]) == text;
    // A writer that has slept through a packing takes its entry back.
    if (is_put_back || std::any_of(entries.begin() + number - 1, entries.end(), is_seal)) return;
    // The entry that has just been linked is not the old end.
    const bool has_its_end =
        place + 1 < entries.size() && world_.find(layout.entry(name, static_cast<int>(entries.size()))) != nullptr;
    if (has_its_end || !world_.has_had(Fault::scratch_purge)) return;
    // A purge has taken the end of a journal, and no finished work with it.
    entries.resize(place);
    job.record = journal::fold(entries);
  }
  if (place > entries.size()) world_.violate(path + " leaves a gap");
  world_.trace(fmt::format("journal: {} {} {}", name, number, journal::kEntryNames[entry.index()]));
  entries.push_back(entry);
  job.record = fold({&entry, 1}, std::move(job.record));
  if (std::holds_alternative<journal::Sealed>(entry) && ++job.seals > job.seals_allowed)
    world_.violate(name + " was made again, though no rerun or damage called for that");
}

void Model::learn(const graph::Graph& graph) {
  const auto member_of = [&](graph::JobId job) {
    return graph.workflow().experiment.members.at(static_cast<std::size_t>(graph.place(job).member));
  };
  const auto section_of = [&](graph::JobId job) { return graph.workflow().sections[graph.section_of(job)].name; };
  const auto file = [&](graph::JobId job, std::string_view kind) {
    if (kind == "rst" && design.shape == Design::Shape::in_place)
      return fmt::format("/run/work/{}/state.rst", member_of(job));
    return fmt::format("/run/work/{}/{}_{}.{}", member_of(job), section_of(job), std::max(graph.place(job).chunk, 1),
                       kind);
  };
  std::set<std::pair<std::uint32_t, graph::JobId>> ranks;
  for (graph::JobId id = 0; id < graph.size(); ++id) ranks.emplace(graph.depth(id), id);
  for (const auto& [depth, id] : ranks) {
    const auto& name = in_order_.emplace_back(graph.name(id));
    auto& job = jobs[name] = {section_of(id), member_of(id)};
    job.chunk = std::max(graph.place(id).chunk, 0);
    job.blows_up = design.blows_up && job.section == "SIM" && job.chunk == 1;
    job.is_needless = design.settles_at > 0 && job.chunk > design.settles_at;
    const bool is_model = job.section != "POST" && job.section != "SUM";
    for (const auto& parent : graph.parents(id)) {
      jobs.at(graph.name(parent.job)).children.push_back(name);
      if (parent.condition == 0) job.parents.push_back(graph.name(parent.job));
      if (job.section == "STORE" || (section_of(parent.job) == "INI" && graph.place(id).chunk > 1)) continue;
      job.reads.push_back(file(parent.job, is_model ? "rst" : "out"));
      makers_[name].push_back(graph.name(parent.job));
    }
    if (job.section == "POST" && design.consumes) job.removes = job.reads;
    if (job.section == "STORE") continue;
    job.writes[file(id, "out")];
    if (is_model) job.writes[file(id, "rst")];
  }
  work_out_contents();
}

void Model::work_out_contents() {
  for (const auto& name : in_order_) {
    auto& job = jobs.at(name);
    auto inputs = std::to_string(job.version);
    for (std::size_t i = 0; i < job.reads.size(); ++i) inputs += jobs.at(makers_.at(name)[i]).writes.at(job.reads[i]);
    for (auto& [path, expected] : job.writes) expected = content(name, path, inputs);
  }
}

void Model::edit(const std::string& job) {
  ++jobs.at(job).version;
  work_out_contents();
}

void Model::allow_redo(const std::string& job) {
  for (auto& [name, other] : jobs) other.seals_allowed += other.member == jobs.at(job).member ? 1 : 0;
}

void Model::script_starts(const std::string& job) {
  ++jobs.at(job).starts;
  if (++jobs.at(job).live_scripts > 1) world_.violate(job + " runs twice at once");
  if (is_sealed(job)) world_.violate(job + " runs though it is sealed");
  if (jobs.at(job).is_needless) world_.violate(job + " runs though UNTIL was met before it");
  if (design.waits && jobs.at(job).section == "INI" && world_.find("/data/ready") == nullptr)
    world_.violate(job + " runs before its file has come");
  if (jobs.at(job).is_kept_back) world_.violate(job + " runs though it is held, or the campaign is stopped");
  check_parents(job, job);
}

void Model::check_parents(const std::string& of, const std::string& job) {
  for (const auto& parent : jobs.at(of).parents) {
    // A job that is stopped just after its last look starts its script, and ends that at its next heartbeat.
    if (is_sealed(parent) || (jobs.at(parent).record.withdrawal && !has_open_claim(job))) continue;
    jobs.at(parent).was_skipped ? check_parents(parent, job)
                                : world_.violate(fmt::format("{} runs before {} is sealed", job, parent));
  }
}

void Model::maybe_rot() {
  std::vector<std::pair<std::string, std::string>> candidates;  // With their readers.
  for (const auto& [name, job] : jobs) {
    if (is_sealed(name) || job.is_needless || job.section == "SUM" ||
        !std::ranges::all_of(job.parents, [&](const auto& parent) { return is_sealed(parent); }))
      continue;
    for (const auto& path : job.reads) candidates.emplace_back(path, name);
  }
  // No check can see damage that comes between itself and the read, or between a write and its seal.
  for (const auto& [name, job] : jobs) {
    const auto attempts = job.record.since_last_seal();
    const bool has_unsealed_result =
        !job.record.seal && !attempts.empty() &&
        std::ranges::any_of(attempts, [](const auto& attempt) { return attempt.exit.has_value(); });
    if (job.live_scripts == 0 && !has_open_claim(name) && !has_unsealed_result) continue;
    std::erase_if(candidates, [&, &busy = job](const auto& candidate) {
      return std::ranges::count(busy.reads, candidate.first) > 0 || busy.writes.contains(candidate.first);
    });
  }
  if (candidates.empty() || !world_.strikes(Fault::restart_rots, 4)) return;
  const auto& [path, reader] =
      candidates[static_cast<std::size_t>(world_.timeline.between(0, std::ssize(candidates) - 1))];
  const auto file = world_.files.find(path);
  if (file == world_.files.end()) return;
  world_.trace("rots: " + path);
  rotten_.insert(path);
  allow_redo(reader);
  if (file->second.lost_byte == 0) file->second.lost_byte = std::exchange(file->second.content[0], '!');
  if (world_.timeline.one_in(3)) world_.files.erase(file);
}

std::optional<std::string> Model::archived(const std::string& path, const std::string& sha256) const {
  for (int of = 0; of <= revision(); ++of) {
    const auto name = fmt::format("/tape/{}/{}", of, path_below(path, "/run/work").value_or("").string());
    for (auto copy = world_.files.lower_bound(name); copy != world_.files.end() && copy->first.starts_with(name);
         ++copy) {
      if (transfer::sha256_of_text(copy->second.content) == sha256) return copy->first;
    }
  }
  return std::nullopt;
}

void Model::check_removal(const std::string& path) {
  const auto* file = path.starts_with("/run/work/m") ? world_.find(path) : nullptr;
  if (file == nullptr || archived(path, transfer::sha256_of_text(file->content))) return;
  // RETAIN frees a restart once a later chunk has been sealed.
  const auto is_later = [&](const auto& write) {
    return write.first.ends_with(".rst") && write.first > path &&
           host::Path(write.first).parent_path() == host::Path(path).parent_path();
  };
  for (const auto& [name, job] : jobs) {
    if (design.retains && path.ends_with(".rst") && job.section == "SIM" && job.seals > 0 &&
        std::ranges::any_of(job.writes, is_later))
      return;
  }
  world_.violate(path + " is deleted, and no archive has it");
}

bool Model::may_be_gone(const std::string& name, const journal::FileRecord& file) const {
  const auto& job = jobs.at(name);
  const bool is_last = job.section == "SIM" && std::ranges::none_of(jobs, [&](const auto& other) {
                         return other.second.section != "POST" && !other.second.is_needless &&
                                std::ranges::count(other.second.parents, name) > 0;
                       });
  // Damage that came after a file's last reader stays.
  if (rotten_.contains(file.path) || archived(file.path, file.sha256)) return true;
  if (!file.is_restart) return design.consumes && job.section == "SIM";
  return !is_last && (design.shape == Design::Shape::in_place || (design.retains && job.section == "SIM"));
}

void Model::check_results() {
  journal::Journal journal(host_, layout);
  // As the next command would.
  if (journal::SecondCopy copy(host_, journal, kSecondCopy); world_.has_had(Fault::scratch_purge))
    copy.restore_journals(copy.missing_journals());
  for (const auto& [name, job] : jobs) {
    if (job.is_needless) continue;
    if (!job.record.seal) return world_.violate(name + " has no seal at the end");
    if (const auto stored = journal.read(name); stored.entries != job.record.entries || !stored.seal)
      world_.violate("the run directory lacks a part of the journal of " + name);
    const auto& sealed = job.record.seal->snapshot.files;
    if (sealed.size() != job.writes.size()) world_.violate(name + " sealed other files than it wrote");
    for (const auto& file : sealed) {
      const auto& expected = job.writes.at(file.path);
      if (file.sha256 != transfer::sha256_of_text(expected))
        world_.violate(file.path + " was sealed with other bytes than an undisturbed run's");
      const auto* on_disk = world_.find(file.path);
      if (!may_be_gone(name, file) && (on_disk == nullptr || on_disk->content != expected))
        world_.violate(file.path + " was sealed, and is lost");
    }
  }
}

}  // namespace stint::simulation
