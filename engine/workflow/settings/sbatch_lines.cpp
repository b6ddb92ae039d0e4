#include "engine/workflow/settings/sbatch_lines.hpp"

#include <algorithm>

#include "base/slurm_time.hpp"
#include "base/time.hpp"

namespace stint::workflow {
namespace {

using Row = std::pair<std::string_view, std::string_view>;

constexpr Row kLongNames[] = {{"A", "account"}, {"a", "array"},      {"c", "cpus-per-task"}, {"C", "constraint"},
                              {"D", "chdir"},   {"d", "dependency"}, {"e", "error"},         {"G", "gpus"},
                              {"H", "hold"},    {"i", "input"},      {"J", "job-name"},      {"M", "clusters"},
                              {"N", "nodes"},   {"n", "ntasks"},     {"o", "output"},        {"p", "partition"},
                              {"q", "qos"},     {"t", "time"},       {"W", "wait"}};

constexpr Row kKeys[] = {{"time", "WALLCLOCK"},
                         {"qos", "QUEUE"},
                         {"partition", "PARTITION"},
                         {"account", "PROJ"},
                         {"ntasks", "PROCESSORS"},
                         {"nodes", "NODES"},
                         {"ntasks-per-node", "TASKS"},
                         {"tasks-per-node", "TASKS"},
                         {"cpus-per-task", "THREADS"},
                         {"mem", "MEMORY"},
                         {"mem-per-cpu", "MEMORY_PER_TASK"},
                         {"reservation", "RESERVATION"}};

constexpr Row kReplaced[] = {{"job-name", "stint names its Slurm jobs itself."},
                             {"output", "stint keeps a log for each attempt; `stint logs` shows it."},
                             {"error", "stint keeps a log for each attempt; `stint logs` shows it."},
                             {"open-mode", "stint keeps a log for each attempt; `stint logs` shows it."},
                             {"chdir", "Set the section's WORKDIR instead."},
                             {"requeue", "stint runs an interrupted job again itself."},
                             {"time-min", "stint has to know the wall time."},
                             {"signal", "Set the section's RECOVERY.WARN instead."}};

constexpr Row kRefused[] = {{"input", "Redirect the input in the script instead."},
                            {"dependency", "Use DEPENDENCIES instead."},
                            {"clusters", "Set the platform's CLUSTER instead."},
                            {"wait", "Remove it."},
                            {"test-only", "Remove it."},
                            {"wrap", "Put the command in SCRIPT instead."}};

std::optional<std::string_view> find_row(std::span<const Row> rows, std::string_view name) {
  const auto row = std::ranges::find(rows, name, &Row::first);
  return row == rows.end() ? std::nullopt : std::optional(row->second);
}

// sbatch takes any start of an option's name that fits no other.
std::optional<std::string_view> find_guarded(std::span<const Row> rows, std::string_view name) {
  const auto row = std::ranges::find_if(
      rows, [&](const Row& each) { return name.size() >= 3 && name != "time" && each.first.starts_with(name); });
  return row == rows.end() ? std::nullopt : std::optional(row->second);
}

// Words as typed, up to a comment. Quotes hold blanks and # together.
Strings typed_words(std::string_view text) {
  Strings found(1);
  char quote = 0;
  for (const char c : text) {
    if (quote == 0 && c == '#') break;
    if (quote == 0 && (c == ' ' || c == '\t')) {
      if (!found.back().empty()) found.emplace_back();
      continue;
    }
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) quote = c == quote ? '\0' : c;
    found.back() += c;
  }
  if (found.back().empty()) found.pop_back();
  return found;
}

// "1-7:2,10%4" as the members of a section.
std::string workflow_for_array(const std::string& tasks) {
  constexpr std::size_t kMostListed = 200;
  const auto limit = split(tasks, '%');
  Strings members;
  for (const auto& item : words(limit[0], ",")) {
    Strings numbers;
    for (const auto& word : words(item, "-:"))
      numbers.push_back(is_digits(word) ? std::to_string(parse_integer(word).value_or(0)) : word);
    const auto step = numbers.size() == 3 ? parse_integer(numbers[2]).value_or(1) : 1;
    if (step <= 1) {
      members.push_back(numbers.size() > 1 ? numbers[0] + "-" + numbers[1] : join(numbers, ""));
      continue;
    }
    const auto last = parse_integer(numbers[1]).value_or(0);
    for (auto task = parse_integer(numbers[0]).value_or(0); task <= last && members.size() < kMostListed;
         task += std::min(step, last + 1 - task))
      members.push_back(std::to_string(task));
  }
  if (members.size() >= kMostListed) members.emplace_back("...");
  return fmt::format(
      "Make each task a member. Remove the option, put `export SLURM_ARRAY_TASK_ID=%MEMBER%` below the #SBATCH lines, "
      "and "
      "write in the workflow:\n  EXPERIMENT:\n    MEMBERS: \"[{}]\"\n  JOBS:\n    YOUR_SECTION:\n      RUNNING: "
      "member{}",
      join(members, " "), limit.size() > 1 ? "\n      CONCURRENT: " + limit[1] : "");
}

void add_option(const SbatchOption& option, const Origin& where, ScriptRequest& request) {
  const auto key = find_row(kKeys, option.name);
  if (option.name == "exclusive" && option.value.empty())
    return request.keys.put("EXCLUSIVE", Node::scalar("true", where));
  // Such as --nodes=1,2,4 or --ntasks=2k, which the keys cannot hold.
  const bool is_slurms_own = (key == "NODES" || key == "PROCESSORS") && !contains(option.value, "%") &&
                             option.value.find_first_of(",:kK") != std::string::npos;
  if (!key || is_slurms_own) return request.other_lines.push_back(Node::scalar("#SBATCH " + option.typed, where));
  // Slurm reads 90 and 90:00 as minutes, where WALLCLOCK would read hours.
  const auto seconds = key == "WALLCLOCK" ? parse_slurm_time(option.value) : std::nullopt;
  request.keys.put(*key, Node::scalar(seconds ? clock_duration(*seconds) : option.value, where));
}

}  // namespace

std::vector<SbatchOption> sbatch_options(std::string_view line) {
  constexpr std::string_view kPrefix = "#SBATCH";
  std::vector<SbatchOption> options;
  if (!line.starts_with(kPrefix)) return options;
  for (const auto& word : typed_words(line.substr(kPrefix.size()))) {
    if (word.starts_with("--")) {
      const auto equals = std::min(word.find('='), word.size());
      options.push_back({word.substr(2, equals - 2), word.substr(std::min(equals + 1, word.size())), word});
    } else if (word.starts_with('-') && word.size() > 1) {
      const auto letter = word.substr(1, 1);
      options.push_back({std::string(find_row(kLongNames, letter).value_or(letter)), word.substr(2), word});
    } else if (!options.empty() && options.back().value.empty()) {
      options.back().value = word;
      options.back().typed += " " + word;
    } else {
      options.push_back({word, "", word});
    }
    options.back().value = std::string(trim(options.back().value, "\"'"));
  }
  return options;
}

bool check_sbatch_option(const SbatchOption& option, const Origin& where, Diagnostics& diagnostics) {
  if (const auto why = find_guarded(kReplaced, option.name)) {
    diagnostics.warn(where, "#SBATCH --{} is left out. {}", option.name, *why);
    return false;
  }
  const bool is_array = option.name.size() >= 2 && std::string_view("array").starts_with(option.name);
  if (const auto remedy = find_guarded(kRefused, option.name); remedy || is_array) {
    diagnostics.error(where, "#SBATCH --{} would take the job out of stint's hands. {}", option.name,
                      remedy ? std::string(*remedy) : workflow_for_array(option.value));
    return false;
  }
  return true;
}

ScriptRequest read_sbatch_lines(std::string_view script, const Origin& start, Diagnostics& diagnostics) {
  ScriptRequest request;
  // As sbatch does, stop at the first command.
  for (auto where = start; !script.empty(); ++where.line) {
    const auto line = script.substr(0, script.find('\n'));
    script.remove_prefix(std::min(line.size() + 1, script.size()));
    if (!trim(line).empty() && !trim(line).starts_with('#')) break;
    for (const auto& option : sbatch_options(line)) {
      request.has_lines = true;
      if (option.name == "job-name") request.job_name = Node::scalar(option.value, where);
      if (option.name == "hetjob") {
        // The later components are passed on whole.
        request.other_lines.push_back(Node::scalar("#SBATCH hetjob", where));
      } else if (check_sbatch_option(option, where, diagnostics)) {
        const bool in_first =
            std::ranges::find(request.other_lines, "#SBATCH hetjob", &Node::text) == request.other_lines.end();
        add_option(in_first ? option : SbatchOption{.typed = option.typed}, where, request);
      }
    }
  }
  return request;
}

}  // namespace stint::workflow
