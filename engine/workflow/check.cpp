#include "engine/workflow/check.hpp"

#include <algorithm>

#include "engine/workflow/settings/decisions.hpp"
#include "engine/workflow/settings/job_settings.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/setup_settings.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/syntax/keys.hpp"
#include "engine/workflow/templates/script.hpp"
#include "engine/workflow/templates/variables.hpp"

namespace stint::workflow {
namespace {

bool is_used(const Node& node) { return node.used || std::ranges::any_of(node.children, is_used); }

// Users may add keys of their own, so only a very near miss counts, and only if nothing reads it.
std::optional<std::string> misspelt_key(const Node& entry, const Node& parent, const Strings& known) {
  const auto near = closest(entry.key, known);
  if (!near || parent.get(*near) != nullptr || (!entry.is_mapping() && is_used(entry))) return std::nullopt;
  const auto distance = edit_distance(entry.key, *near);
  const bool differs_in_underscores = replace_all(entry.key, "_", "") == replace_all(*near, "_", "");
  const bool is_variant = entry.key.starts_with(*near + "_") || entry.key.ends_with("_" + *near);
  const bool is_near = (distance == 1 && near->size() >= 5) || (distance == 2 && near->size() >= 9);
  return differs_in_underscores || (is_near && !is_variant && !(entry.is_mapping() && is_used(entry))) ? near
                                                                                                       : std::nullopt;
}

// What people write in a section who know another tool, or have lost a level of indentation.
bool check_false_friend(const Node& entry, Diagnostics& diagnostics) {
  constexpr std::pair<std::string_view, std::string_view> kMeant[] = {{"DEPENDS", "DEPENDENCIES"},
                                                                      {"DEPENDS_ON", "DEPENDENCIES"},
                                                                      {"DEPENDENCY", "DEPENDENCIES"},
                                                                      {"RETRIES", "RETRIALS"},
                                                                      {"WALLTIME", "WALLCLOCK"},
                                                                      {"TIME", "WALLCLOCK"},
                                                                      {"NTASKS", "PROCESSORS"},
                                                                      {"QOS", "QUEUE"},
                                                                      {"ACCOUNT", "PROJ"},
                                                                      {"MEM", "MEMORY"}};
  const auto* row = std::ranges::find(kMeant, entry.key, [](const auto& pair) { return pair.first; });
  std::string meant(row != std::end(kMeant) ? row->second : "");
  for (const auto& group : key_groups()) {
    if (group.is_closed && group.path.starts_with("JOBS.") && std::ranges::count(group.path, '.') == 2 &&
        !contains("PLACEMENT STRIPE", group.path.substr(7)) &&
        std::ranges::count(group.keys, entry.key, &Key::name) > 0)
      meant = fmt::format("{}.{}", group.path.substr(7), entry.key);
  }
  if (meant.empty() || is_used(entry)) return false;
  diagnostics.warn(entry.key_where, "{} is no key of a job, and nothing uses it. Did you mean {}?", entry.key, meant);
  return true;
}

void check_mapping(const Node& mapping, const std::string& path, Diagnostics& diagnostics) {
  std::vector<Key> keys;
  Strings names;
  bool is_closed = false;
  bool leads_on = false;
  for (const auto& group : key_groups()) {
    leads_on = leads_on || group.path == path + ".*";
    if (group.path != path) continue;
    is_closed = group.is_closed;
    keys.insert(keys.end(), group.keys.begin(), group.keys.end());
  }
  if (!mapping.is_mapping() || (keys.empty() && !leads_on)) return;
  for (const auto& key : keys) names.emplace_back(key.name);
  for (const auto& entry : mapping.children) {
    check_mapping(entry, leads_on ? path + ".*" : path.empty() ? entry.key : path + "." + entry.key, diagnostics);
    if (const auto key = std::ranges::find(keys, entry.key, &Key::name); key != keys.end()) {
      const bool is_on = !entry.is_empty() && parse_boolean(entry.text) != false;
      if (!key->is_acted_on && is_on)
        diagnostics.warn(entry.key_where, "{} has no effect in stint. {}", entry.key, key->meaning);
    } else if (is_closed) {
      diagnostics.add(Severity::doubtful, entry.key_where, "{} has no key {}. Its keys are {}.{}", mapping.key,
                      entry.key, join(names, ", "), suggestion(entry.key, names));
    } else if (path.ends_with('*') && check_false_friend(entry, diagnostics)) {
      continue;
    } else if (const auto near = misspelt_key(entry, mapping, names)) {
      diagnostics.add(Severity::doubtful, entry.key_where,
                      "{} is no key of the language, and nothing uses it. Did you mean \"{}\"?", entry.key, *near);
    }
  }
}

void check_placement(Scope& scope, const Platform& platform) {
  const bool was_chosen =
      scope.own("PLATFORM") != nullptr || scope.workflow.source.tree.get("DEFAULT.HPCARCH") != nullptr;
  if (platform.is_slurm || was_chosen) return;
  const auto& keys = *scope.section.keys;
  const bool wants_slurm = scope.workflow.source.tree.get("PLATFORMS") != nullptr || scope.sets("PARTITION") ||
                           scope.sets("QUEUE") || !is_serial(scope);
  if (!wants_slurm) return;
  scope.diagnostics.warn(
      keys.key_where,
      "{} names no platform, so it runs on this machine and not in Slurm. Set DEFAULT.HPCARCH, or its PLATFORM.",
      keys.key);
}

void check_script_habits(Scope& scope, const FileRules& rules, const std::string& body) {
  const auto& keys = *scope.section.keys;
  const auto submits = [](const std::string& line) {
    return line.starts_with("sbatch ") || contains(line, " && sbatch ") || contains(line, "then sbatch ");
  };
  if (scope.section.running == Running::chunk && std::ranges::any_of(words(body, "\n"), submits))
    scope.diagnostics.warn(keys.key_where,
                           "the script of {} calls sbatch. stint submits each chunk itself, so remove a line that "
                           "submits the next one.",
                           keys.key);
  if (rules.checkpoints.globs.empty()) return;
  const auto& where = keys.get("RECOVERY.CHECKPOINTS")->key_where;
  if (!contains(body + rules.on_rollback, "STINT_RESUME"))
    scope.diagnostics.warn(where,
                           "neither the script nor ROLLBACK mentions STINT_RESUME. Have the model start from "
                           "${{STINT_RESUME:-START}}, or it may go on from an earlier run's checkpoint.");
  if (!rules.checkpoints.pointers.empty() && rules.on_rollback.empty())
    scope.diagnostics.warn(
        where,
        "POINTERS are put back as they were before the job. Add a RECOVERY.ROLLBACK that writes them "
        "from STINT_RESUME, unless the script does.");
}

void check_remedies(Scope& scope, const FileRules& rules) {
  const auto remedies = read_remedies(scope);
  if (!remedies.empty() && !rules.has_files())
    scope.diagnostics.error(
        scope.section.keys->get("RECOVERY.REMEDIES")->key_where,
        "a remedy begins with a rollback, and {} has no SEAL for one. Give it SEAL: auto, or list its files.",
        scope.section.name);
  for (const auto& remedy : scope.is_checked_late() ? std::vector<RemedyRule>{} : remedies) {
    Scope remedied(scope.workflow, scope.place, scope.diagnostics);
    overrule_with(remedy, remedied);
    read_script(remedied);
    for (const auto* value : remedy.values) {
      if (!remedied.overruled(value->key)->used)
        scope.diagnostics.error(value->key_where,
                                "the script of {} does not use %{}%, so this remedy would change nothing.{}",
                                scope.section.name, value->key, suggestion(value->key, variable_names(scope)));
    }
  }
}

}  // namespace

bool check_job(const Workflow& workflow, const Place& place, Diagnostics& diagnostics) {
  constexpr std::string_view kTimes[] = {"true", "false", "on_submission"};
  Scope scope(workflow, place, diagnostics);
  read_choice(scope.own("CHECK"), kTimes, diagnostics);
  const auto platform = read_platform(scope);
  if (scope.used_place && scope.section.keys->get("PLATFORM") != nullptr &&
      contains(scope.section.keys->text_at("PLATFORM"), "%")) {
    diagnostics.error(scope.section.keys->get("PLATFORM")->where,
                      "PLATFORM differs from job to job. Use one section for each platform.");
  }
  check_placement(scope, platform);
  read_section_limits(scope);
  read_concurrency(scope);
  check_fit(scope, read_resources(scope));
  read_recovery(scope);
  scope.file_names();
  const bool varies = scope.used_place;
  const auto files = read_job_files(scope);
  read_setup(scope, files.work_dir);
  const auto body = read_script(scope).body;
  check_script_habits(scope, files.rules, body);
  read_until(scope);
  read_wait_for(scope);
  read_branch(scope);
  check_remedies(scope, files.rules);
  return varies;
}

Strings check_late_files(const Workflow& workflow, const Place& place, Diagnostics& diagnostics) {
  Diagnostics found;
  Scope scope(workflow, place, found, LateFiles::if_there);
  if (!scope.is_checked_late()) return {};
  read_script(scope);
  for (auto each : found.all()) {
    each.severity = Severity::warning;
    diagnostics.add(std::move(each));
  }
  return scope.files_to_come;
}

void check_apart(const Workflow& workflow, const Place& one, const Place& other, Diagnostics& diagnostics) {
  Scope first(workflow, one, diagnostics);
  Scope second(workflow, other, diagnostics);
  const auto a = read_job_files(first);
  const auto b = read_job_files(second);
  const auto& keys = *first.section.keys;
  if (a.archive && b.archive && a.archive->to == b.archive->to && a.archive->from != b.archive->from &&
      !a.archive->to.empty()) {
    diagnostics.warn(keys.get("ARCHIVE.TO")->where,
                     "all jobs of {} archive to one folder, where files of the same name displace each other. Put "
                     "%MEMBER% or the like in TO.",
                     keys.key);
  }
}

void check_keys(const Workflow& workflow, Diagnostics& diagnostics) {
  check_mapping(workflow.source.tree, "", diagnostics);
  check_columns(workflow, diagnostics);
}

}  // namespace stint::workflow
