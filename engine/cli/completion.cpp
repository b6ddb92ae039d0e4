#include "engine/cli/completion.hpp"

#include <wordexp.h>

#include <algorithm>
#include <set>

#include "engine/campaign/run_directory.hpp"
#include "engine/plan/state.hpp"
#include "engine/workflow/loader.hpp"

namespace stint::cli {
namespace {

// Where the cursor is, after the words before it.
struct Cursor {
  const Syntax* command;
  Strings arguments;
  const Parameter* option = nullptr;  // It waits for its value.

  [[nodiscard]] const Parameter* option_named(std::string_view flag) const {
    const auto found = std::ranges::find_if(command->options, [&](const Parameter& known) {
      return !known.value.empty() && std::ranges::count(known.flags, flag) > 0;
    });
    return found == command->options.end() ? nullptr : &*found;
  }

  void pass(const std::string& word) {
    if (std::exchange(option, nullptr) != nullptr) return;
    if (word.starts_with('-')) {
      option = option_named(word);
    } else if (const auto inner = std::ranges::find(command->commands, word, &Syntax::name);
               inner != command->commands.end()) {
      command = &*inner;
    } else {
      arguments.push_back(word);
    }
  }

  [[nodiscard]] const Parameter* parameter() const {
    const auto& known = command->arguments;
    if (option != nullptr) return option;
    if (arguments.size() < known.size()) return &known[arguments.size()];
    return !known.empty() && known.back().repeats ? &known.back() : nullptr;
  }

  // Whether the first argument is typed, and has jobs.
  [[nodiscard]] bool names_workflow() const {
    if (arguments.empty() || command->arguments.empty()) return false;
    return command->arguments[0].value == "RUN" || command->arguments[0].value == "WORKFLOW";
  }
};

// The shell hands words over with their quotes, tildes and variables.
std::string expanded_word(const std::string& word) {
  wordexp_t found{};
  if (::wordexp(word.c_str(), &found, WRDE_NOCMD) != 0) return word;
  std::string result = found.we_wordc == 1 ? found.we_wordv[0] : word;
  ::wordfree(&found);
  return result;
}

// A key press must not take the lease, log in, or clone.
workflow::Source source_without_effects(const std::string& path, workflow::Diagnostics& diagnostics) {
  if (is_run_directory(path)) return frozen_source({path});
  const auto refuse = [](const workflow::Project&) -> workflow::ProjectFiles { throw Failure("not cloned"); };
  return load({.workflow = path, .clone = refuse, .needs_templates = false}, diagnostics);
}

// If too many names match, each is cut after the first part in which they differ, so a Tab adds a date, member or
// chunk.
Strings job_names_starting(const graph::Graph& graph, std::string_view start) {
  constexpr std::size_t kMostListed = 100;
  Strings names;
  for (graph::JobId job = 0; job < graph.size(); ++job) {
    if (auto name = graph.name(job); name.starts_with(start)) names.push_back(std::move(name));
  }
  if (names.size() <= kMostListed) return names;
  const auto [first, last] = std::ranges::minmax(names);
  const auto shared = static_cast<std::size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
  std::set<std::string> starts;
  for (const auto& name : names) starts.insert(name.substr(0, std::min(name.find('_', shared), name.size()) + 1));
  return {starts.begin(), starts.end()};
}

Strings names_in_workflow(const std::string& path, std::string_view kind, std::string_view start) {
  try {
    workflow::Diagnostics unheard;
    const workflow::Workflow workflow(source_without_effects(path, unheard), unheard);
    if (kind == "--member") return workflow.experiment.members;
    if (kind != "--section") return job_names_starting(graph::Graph(workflow, unheard), start);
    Strings names;
    for (const auto& section : workflow.sections) names.push_back(section.name);
    return names;
  } catch (const std::runtime_error&) {
    return {};  // The command itself will say what is wrong.
  }
}

Strings values_at(const Cursor& cursor, const Parameter& parameter, std::string_view start) {
  const auto& kind = parameter.flags.empty() ? parameter.value : parameter.flags.back();
  if (kind == "--state") return {std::begin(plan::kJobStateNames), std::end(plan::kJobStateNames)};
  if (cursor.names_workflow() && (kind == "JOB" || kind == "PATTERN" || kind == "--section" || kind == "--member"))
    return names_in_workflow(expanded_word(cursor.arguments[0]), kind, start);
  return parameter.choices;
}

}  // namespace

std::string complete(const Syntax& stint, Strings typed) {
  if (typed.empty()) typed.emplace_back();
  Cursor cursor{&stint};
  for (const auto& word : std::span(typed).first(typed.size() - 1)) cursor.pass(word);
  std::string_view start = typed.back();
  if (const auto equals = start.find('='); start.starts_with("--") && equals != std::string_view::npos) {
    cursor.option = cursor.option_named(start.substr(0, equals));
    if (cursor.option != nullptr) start.remove_prefix(equals + 1);
  }

  std::string answer = "words\n";
  const auto offer = [&](const std::string& word, std::string_view help) {
    if (word.starts_with(start)) answer += fmt::format("{}\t{}\n", printable(word), help);
  };
  if (cursor.option == nullptr && start.starts_with('-')) {
    for (const auto& option : cursor.command->options) {
      for (const auto& flag : option.flags) offer(flag, option.help);
    }
  } else if (const auto* parameter = cursor.parameter()) {
    const auto& value = parameter->value;
    if (value == "WORKFLOW" || value == "FILE") return "files\n";
    if (std::set<std::string_view>{"ARCHIVE", "DEST", "DIR", "INTO", "OTHER", "RUN", "SRC"}.contains(value))
      return "folders\n";
    for (const auto& word : values_at(cursor, *parameter, start)) offer(word, "");
  } else if (cursor.arguments.empty()) {
    for (const auto& command : cursor.command->commands) offer(command.name, command.summary);
  }
  return answer;
}

}  // namespace stint::cli
