#include "engine/workflow/workflow.hpp"

#include "base/names.hpp"
#include "engine/workflow/limits.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/settings/wrappers.hpp"

namespace stint::workflow {
namespace {

constexpr std::string_view kRunningNames[] = {"once", "date", "member", "chunk"};

// Autosubmit's templates spell "not set" in several ways.
const Node* unless_none(const Node* node) {
  return node != nullptr && (lower(node->text) == "none" || parse_integer(node->text).value_or(0) < 0) ? nullptr : node;
}

void read_axes(Section& section, const Node& tree, Diagnostics& diagnostics) {
  constexpr std::string_view kSynchronised[] = {"member", "date"};
  constexpr std::string_view kAxisKeys[] = {"DATELIST", "MEMBERS", "NUMCHUNKS"};
  const auto* running = section.keys->get("RUNNING");
  section.running = static_cast<Running>(read_choice(running, kRunningNames, diagnostics).value_or(0));
  if (section.running == Running::once) return;
  // A workflow may leave out the outer axes: a sweep has members and no dates.
  const auto innermost = index_of(section.running) - 1;
  for (std::size_t axis = 0; axis <= innermost; ++axis) {
    section.has_axis.at(axis) = tree.get(fmt::format("EXPERIMENT.{}", kAxisKeys[axis])) != nullptr ||
                                (axis == kMember && tree.get("EXPERIMENT.MEMBERS_FROM") != nullptr);
  }
  if (section.running == Running::chunk && tree.text_at("EXPERIMENT.NUMCHUNKS") == "0") {
    diagnostics.error(running->where, "{} runs per chunk, but NUMCHUNKS is 0. Raise it.", section.name);
  } else if (!section.has_axis.at(innermost)) {
    diagnostics.error(running->where, "{} runs per {}, but there is no EXPERIMENT.{}. Set it.", section.name,
                      running->text, kAxisKeys[innermost]);
  }
  section.frequency = read_integer(unless_none(section.keys->get("FREQUENCY")), {1}, diagnostics).value_or(1);
  if (section.running != Running::chunk) return;
  section.delay = read_integer(unless_none(section.keys->get("DELAY")), {0}, diagnostics).value_or(0);
  if (const auto level = read_choice(unless_none(section.keys->get("SYNCHRONIZE")), kSynchronised, diagnostics)) {
    section.has_axis[kMember] = false;
    if (*level == 1) section.has_axis[kDate] = false;
  }
}

void read_splits(Section& section, const Node& tree, const Experiment& experiment, Diagnostics& diagnostics) {
  constexpr std::string_view kPolicies[] = {"flexible", "strict"};
  const auto* splits = unless_none(section.keys->get("SPLITS"));
  if (splits == nullptr) return;
  const auto key = [&](std::string_view name) {
    const auto* own = section.keys->get(name);
    return own != nullptr ? own : tree.get(fmt::format("EXPERIMENT.{}", name));
  };
  const auto chunk_unit = index_of(experiment.chunk_unit.value_or(Unit::hour));
  const auto unit =
      read_choice(key("SPLITSIZEUNIT"), kUnitNames, diagnostics).value_or(chunk_unit == 0 ? 0 : chunk_unit - 1);
  section.splitting = {static_cast<Unit>(unit), read_integer(key("SPLITSIZE"), {1}, diagnostics).value_or(1),
                       read_choice(key("SPLITPOLICY"), kPolicies, diagnostics) == 1};
  if (lower(trim(splits->text)) != "auto") {
    section.splits = read_integer(splits, {0, limits::kJobs}, diagnostics).value_or(0);
  } else if (section.running != Running::chunk || !experiment.chunk_unit || experiment.dates.empty()) {
    diagnostics.error(
        splits->where,
        "SPLITS: auto needs RUNNING: chunk, a DATELIST and a CHUNKSIZEUNIT. Set those, or give a number.");
  } else if (unit > chunk_unit) {
    diagnostics.error(key("SPLITSIZEUNIT")->where,
                      "a split of a {} does not fit chunks counted in {}s. Choose a smaller SPLITSIZEUNIT.",
                      kUnitNames[unit], kUnitNames[chunk_unit]);
  } else {
    section.splits = Section::kAutoSplits;
  }
}

}  // namespace

Workflow::Workflow(Source loaded, Diagnostics& diagnostics)
    : source(std::move(loaded)),
      expid(source.tree.text_at("DEFAULT.EXPID")),
      is_autosubmit(source.tree.get("CONFIG.AUTOSUBMIT_VERSION") != nullptr),
      experiment(read_experiment(source, diagnostics)) {
  for (const auto& setting : source.settings) {
    for (const auto& job : setting.jobs) settings[job][setting.key] = &setting;
  }
  const auto* jobs = read_mapping(source.tree.get("JOBS"), diagnostics);
  Strings names;
  if (jobs == nullptr) {
    for (const auto& entry : source.tree.children) names.push_back(entry.key);
    const auto near = source.tree.find("JOBS") == nullptr ? closest("JOBS", names) : std::nullopt;
    diagnostics.error(near ? source.tree.find(*near)->key_where : source.tree.where,
                      "the workflow has no jobs. Add a section under the key JOBS.");
    return;
  }
  for (const auto& keys : jobs->children) names.push_back(keys.key);
  for (const auto& keys : jobs->children) {
    check_name(keys.key, "a job", keys.key_where, diagnostics);
    read_mapping(&keys, diagnostics);
    auto& section = sections.emplace_back(
        Section{.name = keys.key, .keys = &keys, .wrapper = wrapper_keys_of(source.tree, keys.key)});
    read_axes(section, source.tree, diagnostics);
    read_splits(section, source.tree, experiment, diagnostics);
    section.dependencies = read_dependencies(keys, names, diagnostics);
    section.delete_when_edgeless = read_switch(keys.get("DELETE_WHEN_EDGELESS"), diagnostics).value_or(true) &&
                                   keys.get("DEPENDENCIES") != nullptr;
  }
}

std::string Workflow::job_name(const Place& place) const {
  std::string name;
  if (place.date != Place::kNone) name.append(experiment.date_names[static_cast<std::size_t>(place.date)]).append("_");
  if (place.member != Place::kNone) name.append(experiment.members[static_cast<std::size_t>(place.member)]).append("_");
  if (place.chunk != Place::kNone) name.append(std::to_string(place.chunk)).append("_");
  if (place.split != Place::kNone) name.append(std::to_string(place.split)).append("_");
  return name.append(sections[place.section].name);
}

}  // namespace stint::workflow
