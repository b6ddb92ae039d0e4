#include "engine/workflow/templates/variables.hpp"

#include <algorithm>
#include <map>

#include "base/names.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/syntax/keys.hpp"
#include "engine/workflow/templates/date_variables.hpp"
#include "engine/workflow/templates/script.hpp"

namespace stint::workflow {
namespace {

using Value = std::optional<std::string>;
using Table = std::map<std::string_view, std::string (*)(Scope&)>;

std::string text_or(const Node* node, std::string_view fallback = "") {
  return node != nullptr ? template_text(*node) : std::string(fallback);
}

std::string truth(bool value) { return value ? "TRUE" : "FALSE"; }
int chunk_of(const Scope& s) { return std::max(s.place.chunk, 1); }

// Empty for a job that has neither a date nor a chunk.
std::string chunk_is(const Scope& s, int chunk) {
  return s.place.date == Place::kNone && s.place.chunk == Place::kNone ? "" : truth(chunk_of(s) == chunk);
}

std::string processors(Scope& s) {
  std::int64_t total = 0;
  for (std::size_t i = 0; i < component_count(s); ++i)
    total += parse_integer(text_or(component_value(s, "PROCESSORS", i))).value_or(1);
  return std::to_string(total);
}

std::string threads(Scope& s) { return text_or(s.setting("THREADS"), "1"); }
std::string tasks(Scope& s) {
  return component_count(s) > 1 ? text_or(s.setting("TASKS"), "0") : std::to_string(tasks_per_node(s, 0));
}

std::string configured(Scope& s, std::string_view key, std::string_view other_spelling, std::string_view fallback) {
  for (const auto* found : {s.setting(key), s.setting(other_spelling), s.of_config(key), s.of_config(other_spelling)}) {
    if (found != nullptr) return template_text(*found);
  }
  return std::string(fallback);
}

std::string project_of(Scope& s) { return text_or(s.setting("PROJ"), text_or(s.of_platform("PROJECT"))); }

const Table& place_variables() {
  static const Table table{
      {"JOBNAME", [](Scope& s) { return s.workflow.expid + "_" + s.workflow.job_name(s.place); }},
      {"MEMBER",
       [](Scope& s) {
         return s.place.member == Place::kNone
                    ? ""
                    : s.workflow.experiment.members.at(static_cast<std::size_t>(s.place.member));
       }},
      {"CHUNK", [](Scope& s) { return std::to_string(chunk_of(s)); }},
      {"CHUNK_FIRST", [](Scope& s) { return chunk_is(s, 1); }},
      {"CHUNK_LAST", [](Scope& s) { return chunk_is(s, s.workflow.experiment.last_chunk); }},
      {"SPLIT", [](Scope& s) { return std::to_string(s.place.split); }},
      {"SPLITS", [](Scope& s) { return std::to_string(s.place.splits); }},
      {"SPLIT_FIRST", [](Scope& s) { return s.place.split == Place::kNone ? "" : truth(s.place.split == 1); }},
      {"SPLIT_LAST",
       [](Scope& s) { return s.place.split == Place::kNone ? "" : truth(s.place.split == s.place.splits); }}};
  return table;
}

const Table& section_variables() {
  static const Table table{
      {"TASKTYPE", [](Scope& s) { return s.section.name; }},
      {"NUMMEMBERS", [](Scope& s) { return std::to_string(s.workflow.experiment.members.size()); }},
      {"PROJECT_TYPE", [](Scope& s) { return text_or(s.workflow.source.tree.get("PROJECT.PROJECT_TYPE"), "none"); }},
      {"WORKFLOW_COMMIT", [](Scope& s) { return s.workflow.source.commit; }},
      {"SPLITSIZE", [](Scope& s) { return std::to_string(s.section.splitting.size); }},
      {"SPLITSIZEUNIT",
       [](Scope& s) {
         return s.section.splits == 0 ? "" : std::string(kUnitNames[index_of(s.section.splitting.unit)]);
       }},
      {"SPLITSCALENDAR",
       [](Scope& s) { return lower(text_or(s.workflow.source.tree.get("EXPERIMENT.CALENDAR"), "standard")); }},
      {"NUMPROC", processors},
      {"PROCESSORS", processors},
      {"NUMTHREADS", threads},
      {"THREADS", threads},
      {"CPUS_PER_TASK", threads},
      {"NUMTASK", tasks},
      {"TASKS", tasks},
      {"TASKS_PER_NODE", tasks},
      {"WALLCLOCK",
       [](Scope& s) {
         return fmt::format("{:02}:{:02}", wallclock_seconds(s) / 3600, wallclock_seconds(s) / 60 % 60);
       }},
      {"PARTITION", [](Scope& s) { return text_or(queue_or_partition(s, "PARTITION", 0)); }},
      {"EXCLUSIVE", [](Scope& s) { return text_or(s.setting("EXCLUSIVE"), "False"); }},
      {"X11", [](Scope& s) { return text_or(s.setting("X11"), "False"); }},
      {"RETRIALS", [](Scope& s) { return configured(s, "RETRIALS", "RETRIALS", "0"); }},
      {"DELAY_RETRIALS", [](Scope& s) { return configured(s, "DELAY_RETRY_TIME", "DELAY_RETRY_TIME", ""); }},
      {"TOTALJOBS", [](Scope& s) { return configured(s, "TOTALJOBS", "TOTAL_JOBS", ""); }},
      {"MAXWAITINGJOBS", [](Scope& s) { return configured(s, "MAXWAITINGJOBS", "MAX_WAITING_JOBS", ""); }},
      {"DELAY", [](Scope& s) { return text_or(s.own("DELAY")); }},
      {"FREQUENCY", [](Scope& s) { return std::to_string(s.section.frequency); }},
      {"SYNCHRONIZE", [](Scope& s) { return text_or(s.own("SYNCHRONIZE")); }},
      {"DELETE_WHEN_EDGELESS", [](Scope& s) { return text_or(s.own("DELETE_WHEN_EDGELESS"), "True"); }},
      {"JOB_DEPENDENCIES", [](Scope& s) { return text_or(s.section.keys->get("DEPENDENCIES"), "{}"); }},
      {"PACKED", [](Scope& s) { return std::string(s.section.wrapper != nullptr ? "True" : "False"); }},
      {"AS_CHECKPOINT",
       [](Scope& s) { return std::string(language_of(s) == Language::bash ? "as_checkpoint" : "as_checkpoint()"); }},
      {"CURRENT_ARCH", [](Scope& s) { return s.platform_name(); }},
      {"CURRENT_QUEUE", [](Scope& s) { return text_or(queue_or_partition(s, "QUEUE", 0)); }},
      {"CURRENT_PROJ", project_of},
      {"CURRENT_PROJ_DIR",
       [](Scope& s) { return text_or(s.setting("SCRATCH_PROJECT_DIR"), text_or(s.of_platform("PROJECT"))); }},
      {"CURRENT_BUDG", [](Scope& s) { return text_or(s.setting("BUDGET")); }},
      {"CURRENT_ROOTDIR", [](Scope& s) { return s.root_dir(s.platform_keys()).string(); }},
      {"CURRENT_LOGDIR", [](Scope& s) { return s.log_dir(s.platform_keys()).string(); }},
      {"HPCARCH", [](Scope& s) { return s.default_platform_name(); }},
      {"HPCROOTDIR", [](Scope& s) { return s.root_dir(s.keys_of_platform(s.default_platform_name())).string(); }},
      {"HPCLOGDIR", [](Scope& s) { return s.log_dir(s.keys_of_platform(s.default_platform_name())).string(); }}};
  return table;
}

constexpr std::string_view kPlainSettings[] = {"NODES",
                                               "MEMORY",
                                               "MEMORY_PER_TASK",
                                               "RESERVATION",
                                               "CUSTOM_DIRECTIVES",
                                               "PROCESSORS_PER_NODE",
                                               "HYPERTHREADING",
                                               "SCRATCH_FREE_SPACE",
                                               "EXECUTABLE",
                                               "EXPORT",
                                               "SHAPE"};

// A key of the language that is not set is empty, not unknown.
Value key_value(const Node* value, std::string_view key, const Node* written) {
  if (value == nullptr && written == nullptr && !is_job_or_platform_key(key)) return std::nullopt;
  return text_or(value);
}

Value platform_variable(Scope& s, std::string_view name) {
  const auto find_in = [](const Node* keys, std::string_view key) {
    return keys != nullptr ? keys->find(key) : nullptr;
  };
  if (name.starts_with("CURRENT_")) {
    const auto key = name.substr(8);
    const auto* written = s.section.keys->find(key);
    return key_value(s.setting(key), key, written != nullptr ? written : find_in(s.platform_keys(), key));
  }
  if (!name.starts_with("HPC")) return std::nullopt;
  const auto* keys = s.keys_of_platform(s.default_platform_name());
  const auto* written = find_in(keys, name.substr(3));
  if (written == nullptr && (name == "HPCPROJ" || name == "HPCBUDG"))
    written = find_in(keys, name == "HPCPROJ" ? "PROJECT" : "BUDGET");
  return key_value(s.filled(written), name.substr(3), written);
}

// PROCESSORS_0, NODES_1 and so on.
Value component_variable(Scope& s, std::string_view name) {
  const auto cut = name.rfind('_');
  if (cut == std::string_view::npos || !is_digits(name.substr(cut + 1)) || !is_job_or_platform_key(name.substr(0, cut)))
    return std::nullopt;
  const auto index = static_cast<std::size_t>(parse_integer(name.substr(cut + 1)).value_or(-1));
  if (index >= component_count(s)) return std::nullopt;
  const auto key = name.substr(0, cut);
  return text_or(component_value(s, key, index), key == "PROCESSORS" || key == "THREADS" ? "1"
                                                 : key == "TASKS"                        ? "0"
                                                                                         : "");
}

Value wrapper_variable(Scope& s, std::string_view name) {
  struct Suffix {
    std::string_view suffix, key, fallback;
  };
  constexpr Suffix kRows[] = {{"", "TYPE", ""},
                              {"_POLICY", "POLICY", "flexible"},
                              {"_METHOD", "METHOD", "asthread"},
                              {"_JOBS", "JOBS_IN_WRAPPER", ""},
                              {"_EXTENSIBLE", "EXTEND_WALLCLOCK", "0"}};
  const auto* wrappers = s.workflow.source.tree.get("WRAPPERS");
  for (const auto& [suffix, key, fallback] : kRows) {
    const auto* wrapper = wrappers != nullptr && name.ends_with(suffix)
                              ? wrappers->get(name.substr(0, name.size() - suffix.size()))
                              : nullptr;
    if (wrapper != nullptr && wrapper->is_mapping())
      return text_or(wrapper->get(key), text_or(wrappers->get(key), fallback));
  }
  return std::nullopt;
}

// Where Autosubmit's value is not the one of stint's own dialect.
Value autosubmit_value(Scope& s, std::string_view name) {
  // Empty, it would turn `rm -rf out/%MEMBER%/` into the removal of every member's folder.
  if (name == "MEMBER" && s.place.member == Place::kNone) return "None";
  if (!name.starts_with("CURRENT_")) return std::nullopt;
  const auto key = name.substr(8);
  if (key == "METRIC_FOLDER") {
    s.used_place = true;
    return fmt::format("{}/{}_{}", text_or(s.of_config(key), s.log_dir(s.platform_keys()).string()), s.workflow.expid,
                       s.workflow.job_name(s.place));
  }
  if (s.platform_name() != "LOCAL" || s.platform_keys() != nullptr || s.section.keys->get(key) != nullptr)
    return std::nullopt;
  if (key == "ARCH") return "local";
  if (key == "HOST") return "localhost";
  if (key == "ROOTDIR") return s.workflow.source.root_dir().string();
  return key == "SCRATCH_DIR" ? Value(s.root_dir(nullptr).string()) : std::nullopt;
}

// Autosubmit takes an underscore for the dot of a path, as in %DEFAULT_EXPID%.
const Node* find_loosely(const Node& mapping, std::string_view path) {
  for (const auto& entry : mapping.children) {
    if (entry.key.empty() || !path.starts_with(entry.key)) continue;
    const auto rest = path.substr(entry.key.size());
    const auto* found = rest.empty()                        ? &entry
                        : contains("._", rest.substr(0, 1)) ? find_loosely(entry, rest.substr(1))
                                                            : nullptr;
    if (found != nullptr) return found;
  }
  return nullptr;
}

// Until the daemon has said otherwise, they have the values of a campaign in which nothing is decided.
Value decided_variable(Scope& s, const std::string& name) {
  if (const auto found = s.decided.find(name); found != s.decided.end()) return found->second;
  if (name == "QUORUM_MEMBERS" || name == "QUORUM_JOBS") return "";
  const auto last_chunk =
      s.decided.contains("LAST_CHUNK") ? s.decided.at("LAST_CHUNK") : std::to_string(s.workflow.experiment.last_chunk);
  if (name == "LAST_CHUNK") return last_chunk;
  if (name != "LAST_CHUNK_END_DATE" || s.workflow.experiment.dates.empty()) return std::nullopt;
  s.used_place = true;
  return date_variable(s.workflow,
                       {s.place.section, std::max(s.place.date, 0), s.place.member,
                        static_cast<int>(parse_integer(last_chunk).value_or(1))},
                       "CHUNK_END_DATE");
}

void add_paths(const Node& node, const std::string& prefix, Strings& names) {
  constexpr std::size_t kEnough = 5000;
  for (const auto& child : node.children) {
    if (names.size() >= kEnough) return;
    names.push_back(prefix + child.key);
    if (child.is_mapping()) add_paths(child, prefix + child.key + ".", names);
  }
}

}  // namespace

std::optional<std::string> variable_value(Scope& scope, const std::string& name) {
  if (auto value = scope.workflow.has_autosubmit_values() ? autosubmit_value(scope, name) : std::nullopt) return value;
  auto value = date_variable(scope.workflow, scope.place, name);
  if (const auto found = place_variables().find(name); found != place_variables().end()) value = found->second(scope);
  if (value) {
    scope.used_place = true;
    return value;
  }
  if (const auto found = section_variables().find(name); found != section_variables().end())
    return found->second(scope);
  if (const auto* own = scope.overruled(name)) return text_or(scope.filled(own));
  if (const auto& columns = scope.workflow.experiment.table.columns; columns.contains(name)) {
    scope.used_place = true;
    return scope.place.member == Place::kNone ? "" : columns.at(name).at(static_cast<std::size_t>(scope.place.member));
  }
  if (std::ranges::find(kPlainSettings, name) != std::end(kPlainSettings)) return text_or(scope.setting(name));
  if (const auto* found = scope.workflow.source.tree.find(name)) return text_or(scope.filled(found));
  for (const auto family : {platform_variable, component_variable, wrapper_variable}) {
    if (auto found = family(scope, name)) return found;
  }
  if (const auto* found =
          scope.workflow.has_autosubmit_values() ? find_loosely(scope.workflow.source.tree, name) : nullptr)
    return text_or(scope.filled(found));
  // Autosubmit lacks these, so a user's key of the same name comes first.
  if (auto decided = decided_variable(scope, name)) return decided;
  if (name != "CHUNK_NEXT" && name != "CHUNK_PREVIOUS") return std::nullopt;
  scope.used_place = true;
  return std::to_string(chunk_of(scope) + (name == "CHUNK_NEXT" ? 1 : -1));
}

bool is_of_absent_axis(Scope& scope, const std::string& name) {
  if (name == "MEMBER" || scope.workflow.experiment.table.columns.contains(name))
    return scope.place.member == Place::kNone;
  return scope.place.date == Place::kNone && date_variable(scope.workflow, scope.place, name).has_value();
}

void check_columns(const Workflow& workflow, Diagnostics& diagnostics) {
  const auto& experiment = workflow.experiment;
  const auto of_dates = date_variable_names();
  for (const auto& [name, values] : experiment.table.columns) {
    if (name == "MEMBER" && values == experiment.members) continue;
    if (place_variables().contains(name) || section_variables().contains(name) ||
        std::ranges::count(of_dates, name) > 0 || name == "FAIL_COUNT" || !workflow.source.tree.text_at(name).empty())
      diagnostics.error(experiment.table.header,
                        "%{}% has a meaning already, so that column would be ignored. Rename it.", name);
  }
}

Strings variable_names(Scope& scope) {
  auto names = date_variable_names();
  // A right name that this job lacks would be no help.
  std::erase_if(names, [&](const std::string& name) { return !date_variable(scope.workflow, scope.place, name); });
  for (const auto* table : {&place_variables(), &section_variables()}) {
    for (const auto& [name, value] : *table) names.emplace_back(name);
  }
  names.insert(names.end(), std::begin(kPlainSettings), std::end(kPlainSettings));
  names.insert(names.end(), {"FAIL_COUNT", "CHUNK_NEXT", "CHUNK_PREVIOUS", "LAST_CHUNK", "LAST_CHUNK_END_DATE",
                             "QUORUM_MEMBERS", "QUORUM_JOBS"});
  for (const auto& [name, values] : scope.workflow.experiment.table.columns) names.push_back(name);
  add_paths(*scope.section.keys, "CURRENT_", names);
  if (const auto* platform = scope.platform_keys()) add_paths(*platform, "CURRENT_", names);
  add_paths(scope.workflow.source.tree, "", names);
  return names;
}

}  // namespace stint::workflow
