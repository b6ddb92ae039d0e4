#include "engine/workflow/settings/decisions.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/syntax/keys.hpp"

namespace stint::workflow {
namespace {

// Null if the job reads the key as a variable of its own, as a workflow that is older than the key may do.
const Node* unless_variable(Scope& scope, std::string_view key) {
  return scope.section.keys->get(key) == nullptr || scope.is_own_variable(key) ? nullptr : scope.own(key);
}

bool has_only(const Node& mapping, const Strings& keys, std::string_view what, Diagnostics& diagnostics) {
  const auto stray = std::ranges::find_if(mapping.children,
                                          [&](const Node& entry) { return std::ranges::count(keys, entry.key) == 0; });
  if (stray != mapping.children.end())
    diagnostics.error(stray->key_where, "{} has no key {}. Its keys are {}.{}", what, stray->key, join(keys, ", "),
                      suggestion(stray->key, keys));
  return stray == mapping.children.end();
}

// "2030013106 + 3h - 10m"
std::optional<Time> read_moment(const Node* written, Diagnostics& diagnostics) {
  const auto text = read_text(written, diagnostics);
  if (!text) return std::nullopt;
  const auto terms = split(replace_all(*text, " -", "+-"), '+');
  const auto date = parse_date(Calendar::gregorian, trim(terms[0]));
  if (!date) {
    diagnostics.error(
        written->where,
        "TIME is \"{}\". Write a date of the real calendar and perhaps an offset, as in \"%CHUNK_START_DATE% + 3h\".",
        *text);
    return std::nullopt;
  }
  Time time = (to_minutes(Calendar::gregorian, *date) - to_minutes(Calendar::gregorian, {.year = 1970})) * 60 * kSecond;
  for (const auto& term : std::span(terms).subspan(1)) {
    auto offset = *written;
    offset.text = trim(term, " -");
    time += (term.starts_with('-') ? -1 : 1) * read_duration(&offset, diagnostics).value_or(0) * kSecond;
  }
  return time;
}

void add_values(const Node& mapping, const std::string& path, Scope& scope, RemedyRule& remedy) {
  for (const auto& entry : mapping.children) {
    if (entry.is_mapping()) {
      add_values(entry, path + entry.key + ".", scope, remedy);
    } else if (path.empty() && is_job_or_platform_key(entry.key)) {
      scope.diagnostics.error(
          entry.key_where,
          "a remedy runs in a slot that is queued already, so it cannot change {}. Set a variable of the script's.",
          entry.key);
    } else {
      auto value = entry;
      value.key = path + entry.key;
      remedy.values.push_back(&scope.keep(std::move(value)));
    }
  }
}

RemedyRule read_remedy(const Node& keys, Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  RemedyRule remedy;
  if (read_mapping(&keys, diagnostics) == nullptr ||
      !has_only(keys, {"MATCH", "SET", "RUN", "TRIES"}, "a remedy", diagnostics))
    return remedy;
  remedy = {read_text(keys.get("MATCH"), diagnostics).value_or(""),
            read_text(keys.get("RUN"), diagnostics).value_or(""),
            read_integer(keys.get("TRIES"), {1, 100}, diagnostics).value_or(1)};
  if (const auto* values = read_mapping(keys.get("SET"), diagnostics)) add_values(*values, "", scope, remedy);
  if (remedy.match.empty()) {
    diagnostics.error(keys.where, "this remedy has no MATCH. Give it a pattern for the log, such as \"CFL|NaN\".");
    return remedy;
  }
  const auto& where = keys.get("MATCH")->where;
  try {
    if (Pattern(remedy.match).is_in_any({""}))
      diagnostics.error(where,
                        "MATCH \"{}\" also matches an empty line, and so nearly every log. Remove a stray | or *.",
                        remedy.match);
  } catch (const UserError& error) {
    diagnostics.error(where,
                      "MATCH \"{}\" is no regular expression: {}. Write it as for grep -E, with \\ before a bracket "
                      "that is meant as text.",
                      remedy.match, error.what());
  }
  if (contains(remedy.match, "\\d"))
    diagnostics.error(where, "MATCH is read as by grep -E, which does not know \\d. Write [0-9].");
  return remedy;
}

}  // namespace

std::string read_until(Scope& scope) {
  const auto* written = unless_variable(scope, "UNTIL");
  if (written != nullptr && scope.section.running != Running::chunk)
    scope.diagnostics.error(
        written->key_where,
        "UNTIL ends a chain of chunks, and {} has none. Give it RUNNING: chunk, or call stint_continue.",
        scope.section.name);
  return read_text(written, scope.diagnostics).value_or("");
}

std::optional<WaitFor> read_wait_for(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  const auto* keys = read_mapping(unless_variable(scope, "WAIT_FOR"), diagnostics);
  if (keys == nullptr || !has_only(*keys, {"FILE", "STILL", "TIME", "COMMAND", "TIMEOUT"}, "WAIT_FOR", diagnostics))
    return std::nullopt;
  WaitFor wait{read_text(keys->get("FILE"), diagnostics).value_or(""), read_moment(keys->get("TIME"), diagnostics),
               read_text(keys->get("COMMAND"), diagnostics).value_or("")};
  if (const auto still = read_duration(keys->get("STILL"), diagnostics)) wait.still = *still * kSecond;
  if (const auto timeout = read_duration(keys->get("TIMEOUT"), diagnostics)) wait.timeout = *timeout * kSecond;
  if (wait.file.empty() && wait.command.empty() && keys->get("TIME") == nullptr)
    diagnostics.error(keys->key_where, "WAIT_FOR names nothing to wait for. Give it a FILE, a TIME or a COMMAND.");
  if (wait.file.starts_with('~') || wait.file.starts_with('$'))
    diagnostics.error(keys->get("FILE")->where,
                      "no shell reads this path, so ~ and $ stay as they are. Write the whole path.");
  return wait;
}

std::vector<RemedyRule> read_remedies(Scope& scope) {
  const auto* written = scope.own("RECOVERY.REMEDIES");
  std::vector<RemedyRule> remedies;
  for (const auto* keys : written != nullptr ? items_of(*written) : std::vector<const Node*>{}) {
    auto remedy = read_remedy(*keys, scope);
    if (!remedy.match.empty() && std::ranges::count(remedies, remedy.match, &RemedyRule::match) > 0)
      scope.diagnostics.error(
          keys->where,
          "an earlier remedy has the same MATCH, and the records tell them apart by it. Write this one as \"({})\".",
          remedy.match);
    remedies.push_back(std::move(remedy));
  }
  return remedies;
}

void overrule_with(const RemedyRule& remedy, Scope& to) {
  for (const auto* value : remedy.values) to.overrule(value->key, template_text(*value), value->where);
}

std::optional<Branch> read_branch(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  const auto* keys = read_mapping(unless_variable(scope, "BRANCH"), diagnostics);
  if (keys == nullptr || !has_only(*keys, {"RUN", "JOB"}, "BRANCH", diagnostics)) return std::nullopt;
  const auto run = read_text(keys->get("RUN"), diagnostics).value_or("");
  const auto job = read_text(keys->get("JOB"), diagnostics).value_or("");
  if (run.empty() || job.empty() || run.starts_with('~') || run.starts_with('$')) {
    diagnostics.error(
        keys->key_where,
        "BRANCH needs RUN, the path of another campaign's run directory without ~ or $, and JOB, a job in it.");
    return std::nullopt;
  }
  const auto& named = scope.workflow.source.workflow;
  const bool is_file = std::ranges::count(Strings{".yml", ".yaml", ".json"}, named.extension().string()) > 0;
  return Branch{((is_file ? named.parent_path() : named) / run).lexically_normal(), job};
}

}  // namespace stint::workflow
