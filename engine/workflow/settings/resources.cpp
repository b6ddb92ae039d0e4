#include "engine/workflow/settings/resources.hpp"

#include <algorithm>

#include "base/time.hpp"
#include "engine/workflow/settings/setup_settings.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/syntax/yaml.hpp"

namespace stint::workflow {
namespace {

constexpr std::int64_t kSecondsPerHour = 3600;

std::string one_line(const Node* node, Diagnostics& diagnostics) {
  auto text = read_text(node, diagnostics).value_or("");
  if (text.find_first_of("\r\n") == std::string::npos) return text;
  diagnostics.error(node->where, "this value has several lines, and would break its #SBATCH line. Write it on one.");
  return {};
}

// A list's items have no key of their own for a message to name.
const Node* item_of(Scope& scope, const Node* value, std::size_t component) {
  if (value == nullptr || !value->is_list()) return value;
  const auto count = component_count(scope);
  if (value->children.size() != 1 && value->children.size() != count) {
    scope.diagnostics.error(
        value->where,
        "{} has {} items, but the job has {}. Give one value, or one for each item of PROCESSORS or NODES.", value->key,
        value->children.size(), count_of(static_cast<std::int64_t>(count), "component"));
  }
  auto item = value->children[std::min(component, value->children.size() - 1)];
  item.key = value->key;
  return item.is_empty() ? nullptr : &scope.keep(std::move(item));
}

// A string may hold one line, several, or a quoted list: "['#SBATCH -C ib', '#SBATCH --gres=gpu:1']".
Strings lines_in(std::string_view text) {
  if (text = trim(text); !text.starts_with('[') || !text.ends_with(']')) return words(text, "\n");
  Strings lines;
  for (auto open = text.find_first_of("'\""); open != std::string_view::npos; open = text.find_first_of("'\"")) {
    const auto close = std::min(text.find(text[open], open + 1), text.size() - 1);
    lines.emplace_back(trim(text.substr(open + 1, close - open - 1)));
    text.remove_prefix(close + 1);
  }
  return lines.empty() ? words(trim(text, "[]"), ",") : lines;
}

void add_custom_line(const std::string& line, const Origin& where, Strings& lines, Diagnostics& diagnostics) {
  if (!line.starts_with('#') || line.find_first_of("\r\n") != std::string::npos) {
    diagnostics.error(where, "\"{:.60}\" is not one directive. Write whole lines, in quotes: \"#SBATCH --gres=gpu:1\".",
                      line);
    return;
  }
  const auto is_allowed = [&](const SbatchOption& option) { return check_sbatch_option(option, where, diagnostics); };
  if (std::ranges::all_of(sbatch_options(line), is_allowed)) lines.push_back(line);
}

Strings custom_lines(Scope& scope, const Node* custom, std::size_t component) {
  if (const auto text = custom != nullptr ? trim(custom->text) : ""; text.starts_with("[[") && text.ends_with("]]")) {
    SizeBudget budget;
    auto lists = *custom;
    lists.assign(parse_yaml(std::string(text), to_string(custom->where), budget, scope.diagnostics));
    custom = &scope.keep(std::move(lists));
  }
  if (custom != nullptr && custom->is_list() && custom->children[0].is_list())
    custom = item_of(scope, custom, component);
  Strings lines;
  for (const auto* item : custom != nullptr ? items_of(*custom) : std::vector<const Node*>{}) {
    if (item->is_empty() && item->style == Node::Style::plain)
      scope.diagnostics.error(item->where,
                              "this directive is empty, since YAML takes # for a comment. Put it in quotes.");
    for (const auto& line : lines_in(read_text(item, scope.diagnostics).value_or(""))) {
      if (!line.empty()) add_custom_line(line, item->where, lines, scope.diagnostics);
    }
  }
  return lines;
}

// Later lines win: the section's over the script's over the platform's.
Strings directive_lines(Scope& scope, std::size_t component) {
  const auto* own = scope.own("CUSTOM_DIRECTIVES");
  const auto* written = scope.section.keys->find("CUSTOM_DIRECTIVES");
  const bool is_emptied = written != nullptr && scope.workflow.is_autosubmit &&
                          (!written->text.empty() || written->style == Node::Style::quoted);
  const bool replaces = own != nullptr || is_emptied || (written != nullptr && written->is_list());
  auto lines = custom_lines(scope, replaces ? own : scope.of_platform("CUSTOM_DIRECTIVES"), component);
  Strings of_script;
  for (const auto& line : scope.script_request().other_lines) {
    if (component == 0) of_script.push_back(scope.filled(&line)->text);
  }
  const auto later_components = std::ranges::find(of_script, "#SBATCH hetjob");
  lines.insert(own != nullptr ? lines.begin() : lines.end(), of_script.begin(), later_components);
  lines.insert(lines.end(), later_components, of_script.end());
  return lines;
}

// Of two keys that exclude each other, the one that was set closer to the job stands.
int closeness(Scope& scope, std::string_view key) { return scope.own(key) != nullptr ? 2 : scope.sets(key) ? 1 : 0; }

// Whether the template is written for sbatch. If it names no number of tasks, that is left to Slurm.
bool is_sbatch_script(Scope& scope) {
  if (scope.is_checked_late()) return false;
  const auto& script = scope.main_template();
  return scope.script_request().has_lines ||
         (script && script->text.starts_with("#!") && !scope.workflow.is_autosubmit);
}

void read_size(Scope& scope, std::size_t index, Component& component) {
  auto& diagnostics = scope.diagnostics;
  const auto* nodes = component_value(scope, "NODES", index);
  component.nodes = one_line(nodes, diagnostics);
  if (component.nodes.find_first_not_of("0123456789-") != std::string::npos) read_integer(nodes, {0}, diagnostics);
  if (parse_integer(component.nodes) == 0) component.nodes.clear();

  const auto processors = read_integer(component_value(scope, "PROCESSORS", index), {1}, diagnostics);
  // If the script's #SBATCH lines give both nodes and tasks, both are requested.
  const int of_nodes = closeness(scope, "NODES");
  const bool script_counts =
      scope.sets("PROCESSORS") && of_nodes < 2 && (of_nodes == 1 || closeness(scope, "PROCESSORS") == 1);
  if (script_counts || (component.nodes.empty() && (processors || !is_sbatch_script(scope))))
    component.processors = std::to_string(processors.value_or(1));

  if (const int tasks = tasks_per_node(scope, index); tasks > 0) component.tasks = std::to_string(tasks);
  // The key's default is 1, but a script that writes it may read SLURM_CPUS_PER_TASK.
  const int fewest = closeness(scope, "THREADS") == 1 ? 1 : 2;
  if (const auto threads = read_integer(component_value(scope, "THREADS", index), {0}, diagnostics); threads >= fewest)
    component.threads = std::to_string(threads.value_or(1));
}

std::int64_t cores_of(const Component& component, std::int64_t per_node) {
  const auto count = [](const std::string& text) { return parse_integer(split(text, '-').back()).value_or(1); };
  const auto tasks =
      !component.processors.empty() ? count(component.processors) : count(component.nodes) * count(component.tasks);
  const auto cores = tasks * count(component.threads);
  if (per_node == 0 || (component.nodes.empty() && !component.exclusive)) return cores;
  return std::max(count(component.nodes), (cores + per_node - 1) / per_node) * per_node;
}

std::string read_gres(Scope& scope, std::size_t index) {
  const auto* listed =
      component_count(scope) > 1 ? item_of(scope, scope.addition("GRES"), index) : scope.addition("GRES");
  auto all = listed != nullptr ? words_of(*listed, ", \t\r\n") : Strings{};
  const auto* gpus = item_of(scope, scope.addition("GPUS"), index);
  const auto text = one_line(gpus, scope.diagnostics);
  if (!text.empty() && !is_digits(text.substr(text.rfind(':') + 1))) {
    scope.diagnostics.add(Severity::doubtful, gpus->where,
                          "GPUS is \"{:.60}\", which has no effect. Write how many on each node, such as 4 or h100:4.",
                          text);
  } else if (!text.empty() && text != "0") {
    all.insert(all.begin(), "gpu:" + text);
  }
  return join(all, ",");
}

Component read_component(Scope& scope, std::size_t index) {
  auto& diagnostics = scope.diagnostics;
  const auto value = [&](std::string_view key) { return component_value(scope, key, index); };
  const auto* project = value("PROJ");
  Component component{
      .queue = one_line(queue_or_partition(scope, "QUEUE", index), diagnostics),
      .partition = one_line(queue_or_partition(scope, "PARTITION", index), diagnostics),
      .project =
          one_line(project != nullptr ? project : item_of(scope, scope.of_platform("PROJECT"), index), diagnostics),
      .memory = one_line(value("MEMORY"), diagnostics),
      .memory_per_task = one_line(value("MEMORY_PER_TASK"), diagnostics),
      .reservation = one_line(value("RESERVATION"), diagnostics),
      .constraint = one_line(item_of(scope, scope.addition("CONSTRAINT"), index), diagnostics),
      .gres = read_gres(scope, index),
      .distribution = read_distribution(scope),
      .exclusive = read_switch(value("EXCLUSIVE"), diagnostics).value_or(false),
      .x11 = read_switch(value("X11"), diagnostics).value_or(false),
      .directives = directive_lines(scope, index)};
  read_size(scope, index, component);
  const int lead = closeness(scope, "MEMORY") - closeness(scope, "MEMORY_PER_TASK");
  if (lead > 0) component.memory_per_task.clear();
  if (lead < 0) component.memory.clear();
  return component;
}

void check_node_fit(Scope& scope, std::size_t index, const Component& component, std::int64_t per_node) {
  auto& diagnostics = scope.diagnostics;
  const auto number = [&](std::string_view key) {
    const auto* written = component_value(scope, key, index);
    return written != nullptr ? parse_integer(written->text).value_or(0) : 0;
  };
  const auto where = [&](std::string_view key) { return component_value(scope, key, index)->where; };
  const auto& name = scope.section.name;
  const auto threads = std::max<std::int64_t>(number("THREADS"), 1);
  const auto nodes = number("NODES");
  if (number("TASKS") > per_node) {
    return diagnostics.add(
        Severity::doubtful, where("TASKS"),
        "{} asks for {} tasks on each node, but PROCESSORS_PER_NODE is {}. Lower TASKS, and use more NODES.", name,
        number("TASKS"), per_node);
  }
  if (nodes > 0 && scope.sets("PROCESSORS") && number("PROCESSORS") > nodes * per_node) {
    return diagnostics.add(Severity::doubtful, where("PROCESSORS"),
                           "{} asks for {} tasks, but has room for {} on {}. Raise NODES, or remove it.", name,
                           number("PROCESSORS"), nodes * per_node, count_of(nodes, "node"));
  }
  const auto ranks = std::max<std::int64_t>(number("TASKS"), 1);
  // Only a warning, since a site may count two hardware threads for each core.
  if (ranks * threads > per_node) {
    diagnostics.warn(where("THREADS"),
                     "{} ranks x {} threads do not fit the {} cores of a node. Lower TASKS or THREADS of {}.", ranks,
                     threads, per_node, name);
  } else if (number("TASKS") > 0 && ranks * threads < per_node && (nodes > 0 || component.exclusive)) {
    diagnostics.warn(where("TASKS"),
                     "{} ranks x {} threads leave {} of a node's {} cores idle. Raise TASKS or THREADS of {}, unless "
                     "it needs their memory.",
                     ranks, threads, per_node - ranks * threads, per_node, name);
  }
}

}  // namespace

void check_fit(Scope& scope, const Resources& resources) {
  const int per_node = read_integer(scope.setting("PROCESSORS_PER_NODE"), {0}, scope.diagnostics).value_or(0);
  for (std::size_t i = 0; per_node > 1 && i < resources.components.size(); ++i)
    check_node_fit(scope, i, resources.components[i], per_node);
  const auto* limit = scope.setting("MAX_PROCESSORS");
  const auto* size = scope.setting(scope.setting("NODES") != nullptr ? "NODES" : "PROCESSORS");
  if (const auto most = limit != nullptr ? parse_integer(limit->text).value_or(0) : 0;
      size != nullptr && most > 0 && resources.cores > most) {
    scope.diagnostics.add(Severity::doubtful, size->where,
                          "{} asks for {} cores, but the MAX_PROCESSORS of {} is {}. Ask for fewer.",
                          scope.section.name, resources.cores, scope.platform_name(), most);
  }
}

std::size_t component_count(Scope& scope) {
  std::size_t count = 1;
  for (const char* key : {"PROCESSORS", "NODES"}) {
    if (const auto* value = scope.setting(key); value != nullptr && value->is_list())
      count = std::max(count, value->children.size());
  }
  return count;
}

const Node* component_value(Scope& scope, std::string_view key, std::size_t component) {
  return item_of(scope, scope.setting(key), component);
}

bool is_serial(Scope& scope) {
  const auto* processors = scope.setting("PROCESSORS");
  return scope.setting("NODES") == nullptr && (processors == nullptr || parse_integer(processors->text) == 1);
}

const Node* queue_or_partition(Scope& scope, std::string_view key, std::size_t component) {
  const auto* value = component_value(scope, key, component);
  return value == nullptr && is_serial(scope) ? scope.setting(fmt::format("SERIAL_{}", key)) : value;
}

int tasks_per_node(Scope& scope, std::size_t component) {
  const int tasks = read_integer(component_value(scope, "TASKS", component), {0}, scope.diagnostics).value_or(0);
  const int per_node = read_integer(scope.setting("PROCESSORS_PER_NODE"), {0}, scope.diagnostics).value_or(0);
  return per_node > 1 ? std::min(tasks, per_node) : tasks;
}

std::int64_t wallclock_seconds(Scope& scope) {
  const auto* written = scope.setting("WALLCLOCK");
  if (written == nullptr) written = scope.setting("MAX_WALLCLOCK");
  if (written == nullptr) written = scope.of_config("JOB_WALLCLOCK");
  const auto seconds = read_wallclock(written, scope.diagnostics).value_or(24 * kSecondsPerHour);
  if (seconds == 0)
    scope.diagnostics.error(written->where, "{} is zero, which Slurm takes for no limit. Write at least 00:01.",
                            written->key);
  const auto increment = read_wallclock(scope.setting("WCHUNKINC"), scope.diagnostics).value_or(0);
  return std::max(seconds, std::min(seconds + increment * std::max(scope.place.chunk - 1, 0), 48 * kSecondsPerHour));
}

Resources read_resources(Scope& scope) {
  const auto* limit = scope.setting("MAX_WALLCLOCK");
  Resources resources{.seconds = wallclock_seconds(scope),
                      .max_seconds = read_wallclock(limit, scope.diagnostics),
                      .setup = read_text(scope.setting("EXPORT"), scope.diagnostics).value_or("")};
  if (lower(resources.setup) == "none") resources.setup.clear();
  const auto* written = scope.setting(scope.setting("WALLCLOCK") != nullptr ? "WALLCLOCK" : "WCHUNKINC");
  if (written != nullptr && resources.max_seconds && resources.seconds > *resources.max_seconds &&
      read_wallclock(written, scope.diagnostics)) {
    scope.diagnostics.error(
        written->where, "{} asks for {}, but the MAX_WALLCLOCK of {} is {}. Lower WALLCLOCK{}, or use shorter chunks.",
        scope.section.name, clock_duration(resources.seconds), scope.platform_name(), limit->text,
        scope.setting("WCHUNKINC") != nullptr ? " or WCHUNKINC" : "");
  }
  const int per_node = read_integer(scope.setting("PROCESSORS_PER_NODE"), {0}, scope.diagnostics).value_or(0);
  for (std::size_t i = 0; i < component_count(scope); ++i) {
    resources.components.push_back(read_component(scope, i));
    resources.cores += cores_of(resources.components.back(), per_node);
  }
  return resources;
}

}  // namespace stint::workflow
