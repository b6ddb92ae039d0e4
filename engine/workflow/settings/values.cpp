#include "engine/workflow/settings/values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/slurm_time.hpp"
#include "engine/workflow/limits.hpp"
#include "engine/workflow/syntax/lookalikes.hpp"

namespace stint::workflow {
namespace {

std::nullopt_t reject(const Node& node, std::string_view wanted, Diagnostics& diagnostics) {
  const bool unresolved = std::ranges::count(node.text, '%') >= 2;
  diagnostics.error(node.where, "{} is \"{:.60}\". {}", node.key, template_text(node),
                    unresolved ? "Define what the placeholder names." : fmt::format("Write {}", wanted));
  return std::nullopt;
}

std::optional<std::int64_t> parse_wallclock(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() < 2) return std::nullopt;
  return parse_slurm_time(std::string(text) + (fields.size() == 2 ? ":00" : ""));
}

}  // namespace

std::optional<std::string> read_text(const Node* node, Diagnostics& diagnostics) {
  if (node == nullptr) return std::nullopt;
  if (!node->is_scalar())
    return reject(*node, "a single value, in quotes if it holds brackets or \": \".", diagnostics);
  return std::string(trim(node->text));
}

std::optional<int> read_integer(const Node* node, Bounds bounds, Diagnostics& diagnostics) {
  if (node == nullptr) return std::nullopt;
  const auto value = parse_integer(trim(node->text));
  if (value && *value >= bounds.lowest && *value <= bounds.highest) return static_cast<int>(*value);
  return reject(*node, fmt::format("a whole number from {} to {}.", bounds.lowest, bounds.highest), diagnostics);
}

std::optional<double> read_number(const Node* node, Bounds bounds, Diagnostics& diagnostics) {
  if (node == nullptr) return std::nullopt;
  const auto text = trim(node->text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool within = value >= static_cast<double>(bounds.lowest) && value <= static_cast<double>(bounds.highest);
  if (error == std::errc{} && end == text.data() + text.size() && within) return value;
  return reject(*node, fmt::format("a number from {} to {}, such as 1.25.", bounds.lowest, bounds.highest),
                diagnostics);
}

std::optional<bool> read_boolean(const Node* node, Diagnostics& diagnostics) {
  if (node == nullptr) return std::nullopt;
  if (const auto value = parse_boolean(trim(node->text))) return value;
  return reject(*node, "true or false.", diagnostics);
}

std::optional<bool> read_switch(const Node* node, Diagnostics& diagnostics) {
  if (node == nullptr || !node->is_scalar() || contains(node->text, "%")) return read_boolean(node, diagnostics);
  const auto word = lower(trim(node->text));
  if (!parse_boolean(word) && word != "no" && word != "off" && word != "none" && word != "0")
    diagnostics.add(Severity::doubtful, node->where, "{} is \"{:.60}\", which counts as false. Write true or false.",
                    node->key, node->text);
  return word == "true";
}

std::optional<std::size_t> read_choice(const Node* node, std::span<const std::string_view> choices,
                                       Diagnostics& diagnostics) {
  if (node == nullptr) return std::nullopt;
  const auto found = std::ranges::find(choices, lower(trim(node->text)));
  if (found != choices.end()) return found - choices.begin();
  const Strings names(choices.begin(), choices.end());
  return reject(*node, fmt::format("one of {}.{}", join(names, ", "), suggestion(node->text, names)), diagnostics);
}

std::optional<std::int64_t> read_wallclock(const Node* node, Diagnostics& diagnostics) {
  if (node == nullptr) return std::nullopt;
  const auto seconds = parse_wallclock(trim(node->text));
  if (!seconds) return reject(*node, "hours and minutes, such as 02:30; or HH:MM:SS, or D-HH:MM:SS.", diagnostics);
  const auto fields = split(trim(node->text), ':');
  if (std::any_of(fields.begin() + 1, fields.end(), [](const auto& field) { return parse_integer(field) > 59; })) {
    diagnostics.add(Severity::doubtful, node->where, "{} is \"{}\", but minutes and seconds end at 59. Write HH:MM.",
                    node->key, node->text);
  }
  return seconds;
}

std::optional<std::int64_t> read_duration(const Node* node, Diagnostics& diagnostics) {
  constexpr std::pair<std::string_view, std::int64_t> kUnits[] = {
      {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  if (node == nullptr) return std::nullopt;
  const auto text = lower(trim(node->text));
  auto seconds = parse_wallclock(text);
  for (const auto& [unit, length] : kUnits) {
    const auto count = trim(std::string_view(text).substr(0, text.size() - unit.size()));
    if (text.ends_with(unit) && is_digits(count) && count.size() < 8)
      seconds = parse_integer(count).value_or(0) * length;
  }
  if (seconds > 0) return seconds;
  return reject(*node, "a time with its unit, such as 90s, 20m or 2h.", diagnostics);
}

const Node* read_mapping(const Node* node, Diagnostics& diagnostics) {
  if (node == nullptr || node->is_empty()) return nullptr;
  if (node->is_mapping()) return node;
  reject(*node, "its keys indented below it, each as \"KEY: value\" with a blank after the colon.", diagnostics);
  return nullptr;
}

bool check_name(std::string_view name, std::string_view what, const Origin& where, Diagnostics& diagnostics) {
  const bool is_ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  if (!is_ascii && report_lookalike(name, where, diagnostics)) return false;
  const auto is_allowed = [](unsigned char c) {
    return c >= 0x80 || std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.' || c == '+' || c == '=';
  };
  if (!name.empty() && name.size() <= limits::kNameLength && name[0] != '.' && name[0] != '-' &&
      std::ranges::all_of(name, is_allowed)) {
    return true;
  }
  diagnostics.error(where, "\"{:.90}\" cannot name {}. {}", name, what,
                    contains(name, "%") ? "Define what the placeholder names."
                    : contains(name, ",")
                        ? "Separate names with blanks, not commas."
                        : fmt::format("Use up to {} letters, digits and _-.+=, and start with neither . nor -.",
                                      limits::kNameLength));
  return false;
}

}  // namespace stint::workflow
