#include "engine/workflow/templates/scope.hpp"

#include <algorithm>
#include <functional>

#include "engine/workflow/limits.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/settings/wrappers.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "engine/workflow/syntax/keys.hpp"
#include "engine/workflow/syntax/placeholder.hpp"
#include "engine/workflow/templates/variables.hpp"

namespace stint::workflow {
namespace {

const Node* key_of(const Node* mapping, std::string_view key) {
  return mapping != nullptr ? mapping->get(key) : nullptr;
}

// A block scalar's text starts on the line after its | sign.
Origin text_start(const Node& node) {
  if (node.style == Node::Style::block) return {node.where.file, node.where.line + 1, 1};
  return {node.where.file, node.where.line, node.where.column + (node.style == Node::Style::quoted ? 1 : 0)};
}

}  // namespace

Scope::Scope(const Workflow& of, const Place& at, Diagnostics& problems, LateFiles late_files)
    : workflow(of), section(of.sections.at(at.section)), place(at), diagnostics(problems), late_files_(late_files) {
  const auto own = of.settings.empty() ? of.settings.end() : of.settings.find(of.job_name(at));
  if (own == of.settings.end()) return;
  for (const auto& [key, setting] : own->second) overrule(key, setting->value, origin_in("stint set"));
}

void Scope::overrule(const std::string& key, const std::string& value, const Origin& where) {
  auto& node = overruled_[key] = Node::scalar(value, where);
  std::tie(node.key, node.key_where) = std::pair(key, where);
}

const Node* Scope::overruled(std::string_view key) const {
  const auto found = overruled_.find(key);
  return found != overruled_.end() ? &found->second : nullptr;
}

// Keys are substituted when the files are read. So a text that uses an overruled key, even indirectly, is filled again
// from its written form.
const std::string& Scope::text_of(const Node& node, int depth) const {
  const auto& written = node.written;
  if (overruled_.empty() || depth > limits::kPlaceholderDepth) return node.text;
  for (auto at = written.find('%'); at != std::string::npos; at = written.find('%', at + 1)) {
    const auto found = placeholder_at(written, at);
    const auto* named = found ? workflow.source.tree.find(found->name) : nullptr;
    if (named != nullptr && (overruled(found->name) != nullptr || &text_of(*named, depth + 1) != &named->text))
      return written;
  }
  return node.text;
}

bool Scope::has_placeholders(const Node& node) const {
  return contains(text_of(node), "%") ||
         std::ranges::any_of(node.children, [&](const Node& child) { return has_placeholders(child); });
}

// "QUEUE: %CURRENT_QUEUE%" in a section means the platform's, so a key is not set while it is itself being filled.
const Node* Scope::unless_being_filled(const Node* node) {
  const bool has_fallback = node != nullptr && std::ranges::count(being_filled_, node) > 0 &&
                            (is_job_or_platform_key(node->key) || key_of(platform_keys(), node->key) != nullptr);
  return has_fallback ? nullptr : filled(node);
}

const Node* Scope::own(std::string_view key) {
  constexpr std::string_view kOfWrappers[] = {
      "QUEUE",  "PARTITION",       "PROJ",  "RESERVATION", "EXPORT",     "CUSTOM_DIRECTIVES", "EXCLUSIVE",
      "MEMORY", "MEMORY_PER_TASK", "TASKS", "THREADS",     "CONSTRAINT", "RETRIALS"};
  if (const auto* value = unless_being_filled(overruled(key))) return value;
  const auto* of_wrapper = section.wrapper != nullptr && std::ranges::count(kOfWrappers, key) > 0
                               ? unless_being_filled(wrapper_key(workflow.source.tree, *section.wrapper, key))
                               : nullptr;
  return of_wrapper != nullptr ? of_wrapper : unless_being_filled(section.keys->get(key));
}

bool Scope::is_own_variable(std::string_view key) {
  if (section.keys->get(key) == nullptr && key_of(platform_keys(), key) == nullptr) return false;
  const auto names_it = [&](std::string_view text) {
    const auto capitals = upper(text);
    return std::ranges::any_of(std::array{"%CURRENT_", "%HPC", "."},
                               [&](const char* start) { return contains(capitals, fmt::format("{}{}%", start, key)); });
  };
  const std::function<bool(const Node&)> has_use = [&](const Node& node) {
    return names_it(node.text) || std::ranges::any_of(node.children, has_use);
  };
  const auto& script = main_template();
  return has_use(*section.keys) || (platform_keys() != nullptr && has_use(*platform_keys())) ||
         (script && names_it(script->text));
}

const Node* Scope::addition(std::string_view key) {
  return workflow.is_autosubmit && is_own_variable(key) ? nullptr : setting(key);
}

const Node* Scope::of_platform(std::string_view key) { return filled(key_of(platform_keys(), key)); }
const Node* Scope::of_config(std::string_view key) { return filled(key_of(workflow.source.tree.get("CONFIG"), key)); }

const Node* Scope::own_or_script(std::string_view key) {
  const auto* found = own(key);
  return found != nullptr ? found : unless_being_filled(script_request().keys.get(key));
}

bool Scope::sets(std::string_view key) { return own_or_script(key) != nullptr; }

const Node* Scope::setting(std::string_view key) {
  const auto* found = own_or_script(key);
  return found != nullptr ? found : of_platform(key);
}

const Node* Scope::filled(const Node* node) {
  if (node == nullptr) return nullptr;
  node->used = true;
  if (!has_placeholders(*node)) return node;
  auto& copy = filled_.emplace_back(*node);
  being_filled_.push_back(node);
  fill_tree(copy);
  being_filled_.pop_back();
  return copy.is_empty() ? nullptr : &copy;
}

void Scope::fill_tree(Node& node) {
  if (const auto& text = text_of(node); &text != &node.text) node.text = text;
  const auto whole = placeholder_at(node.text, 0);
  if (whole && whole->typed == node.text && whole->name.starts_with("CURRENT_") &&
      std::ssize(being_filled_) < limits::kPlaceholderDepth) {
    const auto key = whole->name.substr(8);
    const auto is_list = [&](const Node* keys) { return key_of(keys, key) != nullptr && key_of(keys, key)->is_list(); };
    if (const auto* named = is_list(section.keys) || is_list(platform_keys()) ? setting(key) : nullptr;
        named != nullptr && named->is_list())
      return node.assign(*named);
  }
  node.text = fill(node.text, text_start(node));
  if (whole && node.text.empty()) node.style = Node::Style::quoted;  // Empty on purpose.
  for (auto& child : node.children) fill_tree(child);
}

std::string Scope::fill(const Template& from) {
  in_template_ = true;
  auto text = fill(from.text, from.start);
  in_template_ = false;
  return text;
}

std::string Scope::fill(std::string_view text, const Origin& start) {
  if (++depth_ > limits::kPlaceholderDepth) {
    throw Fatal(start, "this value refers to itself through a job's variables. Give it a value of its own.");
  }
  const auto* listed = workflow.source.tree.get("CONFIG.SAFE_PLACEHOLDERS");
  const auto safe = listed != nullptr ? words_of(*listed, " ,%\n") : Strings{};
  const auto is_safe = [&](const Placeholder& found) {
    return std::ranges::any_of(safe, [&](const auto& name) { return upper(name) == found.name; });
  };
  const auto value = [&](const Placeholder& found) {
    if (found.width > 0 && found.name == "FAIL_COUNT")
      diagnostics.error(origin_at(text, found.offset, start), "FAIL_COUNT cannot be padded. Use printf in the script.");
    auto filled_in = is_safe(found) ? std::nullopt : variable(found.name, start);
    if (filled_in && filled_in->empty()) check_not_widened(text, found, start);
    return filled_in;
  };
  const auto drop_unknown = [&](const Placeholder& found) {
    if (is_safe(found) || (workflow.is_autosubmit && found.width > 0)) return false;
    if (looks_like_format(found.written)) return false;
    diagnostics.add(Severity::doubtful, origin_at(text, found.offset, start),
                    "{} is not a variable{}. Define it, or list it in CONFIG.SAFE_PLACEHOLDERS to keep it as typed.{}",
                    found.typed, workflow.is_autosubmit ? ", and is replaced by nothing" : "",
                    suggestion(found.name, variable_names(*this)));
    return true;
  };
  auto result = fill_placeholders(text, {value, drop_unknown, workflow.is_autosubmit});
  --depth_;
  return result;
}

void Scope::check_not_widened(std::string_view text, const Placeholder& found, const Origin& start) {
  // A platform's WORKDIR serves sections with and without the axis.
  const bool is_shared =
      !being_filled_.empty() && being_filled_.front() == key_of(keys_of_platform(platform_.value_or("")), "WORKDIR");
  if (is_shared || !is_of_absent_axis(*this, found.name) || !shapes_path(text, found)) return;
  diagnostics.add(workflow.is_autosubmit ? Severity::warning : Severity::ambiguous,
                  origin_at(text, found.offset, start),
                  "{} is empty for {}, so this path would take in more than it seems to. Remove it, write * if all are "
                  "meant, or change RUNNING.",
                  found.typed, section.name);
}

std::optional<std::string> Scope::variable(const std::string& name, const Origin& where) {
  if (name == "FAIL_COUNT") return in_template_ ? std::string(1, kFailCountMark) : "0";
  auto value = variable_value(*this, name);
  filled_bytes_ += value.value_or("").size() + 1;
  if (filled_bytes_ > limits::kFilledBytes) {
    throw Fatal(where, "the variables of one job come to more than the limit of {} MiB. Keep data in files of its own.",
                limits::kFilledBytes >> 20U);
  }
  return value;
}

bool Scope::is_checked_late() {
  const auto* written = own("CHECK");
  const auto when = written != nullptr ? lower(written->text) : "";
  return when == "on_submission" || when == "false";
}

Strings Scope::file_names() {
  Strings names;
  for (const char* key : {"FILE", "ADDITIONAL_FILES"}) {
    const auto* listed = own(key);
    if (listed == nullptr && names.empty()) names.emplace_back();
    if (listed == nullptr) continue;
    std::ranges::move(words_of(*listed, listed->is_list() ? "," : ", \t\n"), std::back_inserter(names));
  }
  return names;
}

std::optional<Template> Scope::file(const std::string& name, const Origin& named_at) {
  const auto& source = workflow.source;
  if (is_checked_late() && late_files_ == LateFiles::unread) return std::nullopt;
  // An earlier job may have made it anew.
  if (is_checked_late() && late_files_ == LateFiles::required) source.files.erase(name);
  if (const auto* found = source.file(name)) return Template{found->text, origin_in(found->shown_as, 1, 1)};
  if (is_checked_late() && late_files_ == LateFiles::if_there) {
    files_to_come.push_back(shown_path(source.locate(name)));
    return std::nullopt;
  }
  // A project that could not be fetched has been reported, and its files need not be.
  if (late_files_ != LateFiles::required && (source.file_base.empty() || !std::filesystem::exists(source.file_base)))
    return std::nullopt;
  diagnostics.error(named_at, "{} needs the file {}, which does not exist. Correct the path; it starts from {}.",
                    section.name, shown_path(source.locate(name)),
                    source.project.type == Project::Type::none ? "the workflow's folder" : "the project's folder");
  return std::nullopt;
}

const std::optional<Template>& Scope::main_template() {
  if (std::exchange(has_read_template_, true)) return template_;
  if (const auto* script = section.keys->get("SCRIPT")) {
    if (read_text(script, diagnostics)) template_ = Template{text_of(*script), text_start(*script)};
  } else if (const auto names = file_names(); !names.empty() && !names[0].empty()) {
    template_ = file(names[0], section.keys->get("FILE")->where);
  }
  return template_;
}

const ScriptRequest& Scope::script_request() {
  if (!request_) {
    request_.emplace();
    // The #SBATCH lines of a template that an earlier job makes are ignored, since the request is checked before it
    // exists.
    if (const auto& found = is_checked_late() ? std::optional<Template>() : main_template()) {
      *request_ = read_sbatch_lines(found->text, found->start, diagnostics);
    }
  }
  return *request_;
}

const Node* Scope::keys_of_platform(const std::string& name) const {
  const auto* platforms = workflow.source.tree.get("PLATFORMS");
  return platforms != nullptr ? platforms->find(name) : nullptr;
}

std::string Scope::default_platform_name() {
  const auto* named = workflow.source.tree.get("DEFAULT.HPCARCH");
  return named != nullptr ? upper(trim(named->text)) : "LOCAL";
}

const std::string& Scope::platform_name() {
  if (!platform_) {
    platform_ = default_platform_name();  // For a PLATFORM that names one of the platform's keys.
    platform_ = choose_platform();
  }
  return *platform_;
}

const Node* Scope::platform_keys() { return keys_of_platform(platform_name()); }

std::string Scope::choose_platform() {
  const auto defined = [&](const Node* named) {
    auto name = named != nullptr ? upper(read_text(named, diagnostics).value_or("LOCAL")) : "LOCAL";
    if (name == "LOCAL" || keys_of_platform(name) != nullptr) return name;
    Strings names{"LOCAL"};
    if (const auto* all = workflow.source.tree.get("PLATFORMS")) {
      for (const auto& platform : all->children) names.push_back(platform.key);
    }
    diagnostics.error(named->where, "there is no platform \"{}\". Define it under PLATFORMS, or name one of {}.{}",
                      named->text, join(names, ", "), suggestion(name, names));
    return name;
  };
  const auto* named = own("PLATFORM");
  platform_ = defined(named != nullptr ? named : workflow.source.tree.get("DEFAULT.HPCARCH"));
  const auto* serial = of_platform("SERIAL_PLATFORM");
  return serial != nullptr && is_serial(*this) ? defined(serial) : *platform_;
}

std::filesystem::path Scope::root_dir(const Node* platform) {
  const auto text = [&](std::string_view key) {
    const auto* found = filled(key_of(platform, key));
    return found != nullptr ? found->text : "";
  };
  const auto& source = workflow.source;
  if (text("SCRATCH_DIR").empty()) return source.root_dir() / (workflow.is_autosubmit ? "tmp" : "work");
  const auto project = text("SCRATCH_PROJECT_DIR").empty() ? text("PROJECT") : text("SCRATCH_PROJECT_DIR");
  const auto user = text("USER").empty() ? source.tree.text_at("AS_ENV_CURRENT_USER") : text("USER");
  return (source.root_dir() / fmt::format("{}/{}/{}/{}", text("SCRATCH_DIR"), project, user, workflow.expid))
      .lexically_normal();
}

std::filesystem::path Scope::log_dir(const Node* platform) { return root_dir(platform) / ("LOG_" + workflow.expid); }

}  // namespace stint::workflow
