#include "engine/workflow/syntax/placeholder.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace stint::workflow {
namespace {

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'; }

bool is_date_piece(const Placeholder& found) {
  constexpr std::string_view kPieces[] = {"%Y%", "%m%", "%d%", "%M%", "%Y_%", "%m_%", "%d_%", "%M_%"};
  return std::ranges::find(kPieces, found.typed) != std::end(kPieces);
}

std::optional<std::string> value_of(const Placeholder& found, const Filler& filler) {
  auto value = is_date_piece(found) ? std::nullopt : filler.value(found);
  if (value && found.typed.ends_with("^^%")) return upper(*value);
  if (value && found.typed.ends_with(",,%")) return lower(*value);
  if (value && is_digits(*value) && std::ssize(*value) < found.width)
    value->insert(0, static_cast<std::size_t>(found.width) - value->size(), '0');
  return value;
}

}  // namespace

std::optional<Placeholder> placeholder_at(std::string_view text, std::size_t offset) {
  if (offset >= text.size() || text[offset] != '%') return std::nullopt;
  const bool late = text.substr(offset).starts_with("%^");
  const auto first = offset + (late ? 2 : 1);
  auto end = first;
  while (end < text.size() && is_name_character(static_cast<unsigned char>(text[end]))) ++end;
  const auto name = text.substr(first, end - first);
  if (text.substr(end).starts_with("^^") || text.substr(end).starts_with(",,")) end += 2;
  int width = 0;
  if (const auto digits = text.substr(end).starts_with(":0") ? text.substr(end + 2, text.find('%', end) - end - 2) : "";
      is_digits(digits) && digits.size() <= 2) {
    width = static_cast<int>(parse_integer(digits).value_or(0));
    end += 2 + digits.size();
  }
  if (name.empty() || !text.substr(end).starts_with('%')) return std::nullopt;
  return Placeholder{offset, text.substr(offset, end + 1 - offset), name, upper(name), late, width};
}

Strings cut_at_commas(std::string_view text) {
  Strings pieces(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (const auto found = placeholder_at(text, at)) {
      pieces.back() += found->typed;
      at += found->typed.size() - 1;
    } else if (text[at] == ',') {
      pieces.emplace_back();
    } else {
      pieces.back() += text[at];
    }
  }
  return pieces;
}

bool shapes_path(std::string_view text, const Placeholder& found) {
  constexpr std::string_view kQuotes = "\"'";
  auto before = text.substr(0, found.offset);
  before.remove_prefix(before.rfind('\n') + 1);
  if (trim(before).starts_with('#')) return false;
  const auto after = text.substr(found.offset + found.typed.size());
  const auto last = before.find_last_not_of(kQuotes);
  const auto first = after.find_first_not_of(kQuotes);
  const char left = last == std::string_view::npos ? ' ' : before[last];
  const char right = first == std::string_view::npos ? ' ' : after[first];
  const auto is_edge = [](char c) { return contains("/ \t\n;|&(),=<>}", {&c, 1}); };
  return left == '*' || right == '*' || ((left == '/' || right == '/') && is_edge(left) && is_edge(right));
}

bool looks_like_format(std::string_view name) {
  if (std::isalpha(static_cast<unsigned char>(name[0])) == 0) return name[0] != '_';
  return name.size() == 1 || name == "dT" || name == "FT" || (name.size() == 2 && contains("_.-", name.substr(1)));
}

std::string fill_placeholders(std::string_view text, const Filler& filler) {
  std::string result;
  std::size_t at = 0;
  const auto copy = [&](std::size_t length) {
    result.append(text.substr(at, length));
    at += length;
  };
  for (auto percent = text.find('%'); percent != std::string_view::npos; percent = text.find('%', at)) {
    copy(percent - at);
    const auto found = placeholder_at(text, at);
    if (!found) {
      const bool doubled = text.substr(at).starts_with("%%");
      if (doubled && filler.collapse_double_percent) ++at;
      copy(doubled && !filler.collapse_double_percent ? 2 : 1);
    } else if (const auto value = value_of(*found, filler);
               value || (!is_date_piece(*found) && filler.drop_unknown(*found))) {
      result += value.value_or("");
      at += found->typed.size();
    } else {
      // In %Y%m%d_%CHUNK%, the sign that ends a piece of the format also opens a name.
      const auto next = placeholder_at(text, at + found->typed.size() - 1);
      const bool shared =
          next && looks_like_format(found->written) && !looks_like_format(next->written) && value_of(*next, filler);
      copy(found->typed.size() - (shared ? 1 : 0));
    }
  }
  return result.append(text.substr(at));
}

}  // namespace stint::workflow
