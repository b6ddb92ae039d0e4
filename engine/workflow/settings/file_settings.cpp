#include "engine/workflow/settings/file_settings.hpp"

#include <algorithm>

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

// {GLOB: ..., COUNT: ..., OPTIONAL: ...}
std::string read_counted_glob(const Node& entry, FileRules& rules, Diagnostics& diagnostics) {
  const Strings known{"GLOB", "COUNT", "OPTIONAL"};
  for (const auto& key : entry.children) {
    if (std::ranges::count(known, key.key) == 0)
      diagnostics.error(key.key_where, "a glob has no key {}. Its keys are {}.{}", key.key, join(known, ", "),
                        suggestion(key.key, known));
  }
  if (entry.find("GLOB") == nullptr)
    diagnostics.error(entry.where, "this entry has no GLOB. Write it as {{GLOB: \"restart_*.nc\", COUNT: 4}}.");
  auto glob = read_text(entry.get("GLOB"), diagnostics).value_or("");
  rules.expected[glob] = {read_integer(entry.get("COUNT"), {1}, diagnostics).value_or(0),
                          read_boolean(entry.get("OPTIONAL"), diagnostics).value_or(false)};
  return glob;
}

Strings read_globs(Scope& scope, std::string_view key, FileRules& rules) {
  Strings globs;
  const auto* listed = scope.own(key);
  for (const auto* item : listed != nullptr ? items_of(*listed) : std::vector<const Node*>{}) {
    auto glob = item->is_mapping() ? read_counted_glob(*item, rules, scope.diagnostics)
                                   : read_text(item, scope.diagnostics).value_or("");
    if (!glob.empty()) globs.push_back(std::move(glob));
  }
  return globs;
}

// Null, and reported, unless it is a mapping.
const Node* keys_at(Scope& scope, std::string_view key, std::string_view example) {
  const auto* keys = scope.section.keys->get(key);
  if (keys == nullptr || keys->is_mapping()) return keys;
  scope.diagnostics.error(keys->where, "{} must be a mapping, such as {}.", keys->key, example);
  return nullptr;
}

OwnCheckpoints read_checkpoints(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  const auto* keys = keys_at(scope, "RECOVERY.CHECKPOINTS", "{GLOB: \"restart_<TIME>_*.nc\", COUNT: 4}");
  if (keys == nullptr) return {};
  OwnCheckpoints checkpoints{read_texts(scope, "RECOVERY.CHECKPOINTS.GLOB"),
                             read_integer(scope.own("RECOVERY.CHECKPOINTS.COUNT"), {1}, diagnostics).value_or(0),
                             read_text(scope.own("RECOVERY.CHECKPOINTS.VERIFY"), diagnostics).value_or(""),
                             read_texts(scope, "RECOVERY.CHECKPOINTS.POINTERS")};
  const auto has_one_mark = [](const std::string& glob) {
    return contains(glob, kTimeMark) && glob.find(kTimeMark) == glob.rfind(kTimeMark);
  };
  if (checkpoints.globs.empty() || !std::ranges::all_of(checkpoints.globs, has_one_mark))
    diagnostics.error(keys->get("GLOB") != nullptr ? keys->get("GLOB")->where : keys->key_where,
                      "CHECKPOINTS needs a GLOB with {} once in it, where the name of a set has its time or step.",
                      kTimeMark);
  if (keys->get("COUNT") == nullptr && keys->get("VERIFY") == nullptr)
    diagnostics.error(keys->key_where,
                      "nothing would show that a checkpoint is complete. Give CHECKPOINTS a COUNT or a VERIFY.");
  return checkpoints;
}

bool lists_files(const Node& section) {
  return std::ranges::any_of(Strings{"SEAL.RESTARTS", "SEAL.OUTPUTS", "SEAL.STATE"},
                             [&](const std::string& key) { return section.get(key) != nullptr; }) ||
         parse_boolean(section.text_at("SEAL.DECLARED")) == true;
}

// CONFIG.SEAL: auto does not apply to a section that lists its files, archives, or has TRACK: false.
bool seals_all(const Workflow& workflow, const Node& section) {
  if (section.get("SEAL.AUTO") != nullptr) return parse_boolean(section.text_at("SEAL.AUTO")) == true;
  return is_auto(section.get("SEAL")) ||
         (is_auto(workflow.source.tree.get("CONFIG.SEAL")) && !lists_files(section) &&
          section.get("ARCHIVE") == nullptr && parse_boolean(section.text_at("RECOVERY.TRACK")) != false);
}

void check_needs(Scope& scope, const FileRules& rules) {
  const auto& keys = *scope.section.keys;
  const auto need = [&](std::string_view key, bool is_met, std::string_view what) {
    if (const auto* written = is_met ? nullptr : keys.get(key))
      scope.diagnostics.error(written->key_where, "{} has no effect without {}. Add that, or remove this.",
                              written->key, what);
  };
  for (const char* key : {"RECOVERY.CHECKPOINTS", "RECOVERY.ROLLBACK", "SEAL.FINGERPRINT", "SEAL.IGNORE"})
    need(key, seals_files(scope.workflow, keys), "files under SEAL");
  if (const auto* off = rules.seals_all && !rules.is_tracked ? keys.get("RECOVERY.TRACK") : nullptr)
    scope.diagnostics.error(off->key_where,
                            "SEAL: auto needs to see what the job writes. Remove TRACK, or list the files under SEAL.");
  for (const char* key : {"RECOVERY.WATCH", "RECOVERY.GRACE"})
    need(key, keys.get("RECOVERY.STALL") != nullptr, "RECOVERY.STALL");
  need("RECOVERY.WARN_COMMAND", keys.get("RECOVERY.WARN") != nullptr, "RECOVERY.WARN");
  need("SEAL.RETAIN", keys.get("SEAL.RESTARTS") != nullptr || rules.takes_declarations, "SEAL.RESTARTS");
}

}  // namespace

Strings read_texts(Scope& scope, std::string_view key) {
  Strings found;
  const auto* listed = scope.own(key);
  for (const auto* item : listed != nullptr ? items_of(*listed) : std::vector<const Node*>{}) {
    if (auto text = read_text(item, scope.diagnostics).value_or(""); !text.empty()) found.push_back(std::move(text));
  }
  return found;
}

bool is_auto(const Node* seal) { return seal != nullptr && lower(trim(seal->text)) == "auto"; }

bool seals_files(const Workflow& workflow, const Node& section) {
  return lists_files(section) || seals_all(workflow, section);
}

FileRules read_file_rules(Scope& scope) {
  const auto command = [&](std::string_view key) { return read_text(scope.own(key), scope.diagnostics).value_or(""); };
  FileRules rules;
  rules.restarts = read_globs(scope, "SEAL.RESTARTS", rules);
  rules.outputs = read_globs(scope, "SEAL.OUTPUTS", rules);
  rules.inputs = read_globs(scope, "SEAL.INPUTS", rules);
  rules.state = read_texts(scope, "SEAL.STATE");
  rules.takes_declarations = read_boolean(scope.own("SEAL.DECLARED"), scope.diagnostics).value_or(false);
  read_boolean(scope.own("SEAL.AUTO"), scope.diagnostics);
  rules.seals_all = seals_all(scope.workflow, *scope.section.keys);
  rules.ignored = read_texts(scope, "SEAL.IGNORE");
  rules.is_tracked = read_boolean(scope.own("RECOVERY.TRACK"), scope.diagnostics).value_or(true);
  rules.consumes = read_texts(scope, "SEAL.CONSUMES");
  rules.watched = read_texts(scope, "RECOVERY.WATCH");
  rules.checkpoints = read_checkpoints(scope);
  rules.verify = command("SEAL.VERIFY");
  rules.fingerprint = command("SEAL.FINGERPRINT");
  rules.on_rollback = command("RECOVERY.ROLLBACK");
  rules.on_warning = command("RECOVERY.WARN_COMMAND");
  check_needs(scope, rules);
  return rules;
}

std::optional<Retention> read_retention(Scope& scope) {
  const auto* keys = keys_at(scope, "SEAL.RETAIN", "{LAST: 2, EVERY: 10}");
  if (keys == nullptr) return std::nullopt;
  if (keys->get("LAST") == nullptr)
    scope.diagnostics.error(keys->key_where,
                            "RETAIN deletes restarts, so it must say how many of the newest stay. Add LAST.");
  const auto last = read_integer(scope.own("SEAL.RETAIN.LAST"), {1, 1000}, scope.diagnostics);
  const auto every = read_integer(scope.own("SEAL.RETAIN.EVERY"), {1}, scope.diagnostics);
  return last ? std::optional(Retention{*last, every.value_or(0)}) : std::nullopt;
}

}  // namespace stint::workflow
