#include "engine/report/secrets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "engine/workflow/source.hpp"
#include "host/files.hpp"

namespace stint::report {
namespace {

// A value such as 1 is no secret, and to replace it would garble every script.
constexpr std::size_t kShortestSecret = 3;
// A shorter value counts only where it stands as a word of its own.
constexpr std::size_t kShortestToken = 6;

// It takes NAME or NAME=VALUE. The crate names the user anyway.
bool may_be_secret(std::string_view variable) {
  return variable.starts_with("AS_ENV") && variable.substr(0, variable.find('=')) != "AS_ENV_CURRENT_USER";
}

void for_each_scalar(workflow::Node& node, const std::function<void(std::string&)>& visit) {
  if (node.is_scalar()) visit(node.text);
  for (auto& child : node.children) for_each_scalar(child, visit);
}

bool is_in_word(std::string_view text, std::size_t at) {
  return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
}

}  // namespace

std::string as_uri(std::string_view text) {
  std::string uri;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    uri += std::isalnum(byte) != 0 || contains("/-._~", {&c, 1}) ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

Secrets::Secrets(const journal::Layout& layout) {
  learn(layout.frozen());
  const auto revisions = layout.revision(0).parent_path();
  for (const auto& name : host::list_folder(revisions)) learn(revisions / name);
  std::erase_if(all_, [](const Secret& secret) { return secret.value.size() < kShortestSecret; });
  std::ranges::stable_sort(all_, std::greater{}, [](const Secret& secret) { return secret.value.size(); });
}

void Secrets::learn(const std::filesystem::path& frozen) {
  auto source = workflow::thaw(host::read_file(frozen).value_or(""), frozen);
  for (const auto& variable : source.environment) {
    const auto name = variable.substr(0, variable.find('='));
    if (!may_be_secret(variable)) continue;
    const auto value = variable.substr(name.size() + 1);
    all_.insert(all_.end(), {{value, name}, {upper(value), name + "^^"}, {lower(value), name + ",,"}});
  }
  const auto command = source.tree.text_at("NOTIFY.COMMAND");
  for (const auto& word : words(command, " \t\n'\"")) {
    if (contains(word, "://")) all_.push_back({word, "NOTIFY.COMMAND"});
  }
  // The command itself, and each value that was filled into it. A folder or the campaign's name is no secret.
  for_each_scalar(source.tree, [&](const std::string& text) {
    if (text.size() >= kShortestToken && contains(command, text) && !contains(source.run_dir.string(), text) &&
        (text == command || (!text.starts_with('/') && text != source.tree.text_at("DEFAULT.EXPID"))))
      all_.push_back({text, "NOTIFY.COMMAND"});
  });
}

std::string Secrets::hide(std::string_view text, bool hides_short_ones) const {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const auto found = std::ranges::find_if(all_, [&](const Secret& secret) {
      return text.substr(at).starts_with(secret.value) &&
             (secret.value.size() >= kShortestToken ||
              (hides_short_ones && !is_in_word(text, at - 1) && !is_in_word(text, at + secret.value.size())));
    });
    result += found == all_.end() ? std::string(1, text[at]) : "%" + found->name + "%";
    at += found == all_.end() ? 1 : found->value.size();
  }
  return result;
}

std::string Secrets::hidden_in_text(std::string_view text) const { return hide(text, true); }

Json Secrets::hidden_in_entity(Json entity) const {
  if (all_.empty()) return entity;
  if (entity.is_structured()) {
    for (auto& part : entity) part = hidden_in_entity(std::move(part));
  }
  if (!entity.is_string()) return entity;
  std::string text = entity;
  if (!text.starts_with("file://")) return hide(text, false);
  for (const auto& [value, name] : all_) {
    if (value.size() >= kShortestToken) text = replace_all(text, as_uri(value), as_uri(fmt::format("/%{}%", name)));
  }
  return text;
}

std::string Secrets::hidden_in_workflow(const std::string& frozen, const std::filesystem::path& file) const {
  auto source = workflow::thaw(frozen, file);
  std::erase_if(source.environment, may_be_secret);
  for (auto& entry : source.tree.children) {
    if (may_be_secret(entry.key)) entry.text = "%" + entry.key + "%";
  }
  for_each_scalar(source.tree, [&](std::string& text) { text = hidden_in_text(text); });
  for (auto& set : source.sets) set = hidden_in_text(set);
  for (auto& [name, each] : source.files) each.text = hidden_in_text(each.text);
  // What is left are paths, such as the run directory's.
  return hidden_in_entity(Json::parse(workflow::freeze(source))).dump() + "\n";
}

}  // namespace stint::report
