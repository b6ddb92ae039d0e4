#include "transfer/names.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace stint::transfer {

std::string below(std::string_view folder, std::string_view name) {
  return std::string(folder).append(folder.empty() || name.empty() ? "" : "/").append(name);
}

Strings all_below(std::string_view folder, const Strings& names) {
  Strings result;
  for (const auto& name : names) result.push_back(below(folder, name));
  return result;
}

std::string_view parent_of(std::string_view name) {
  const auto slash = name.rfind('/');
  return name.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view leaf_of(std::string_view name) { return name.substr(name.rfind('/') + 1); }

bool stays_inside(std::string_view name) {
  const auto is_odd = [](const std::string& part) { return part.empty() || part == "." || part == ".."; };
  return !name.empty() && name.find('\0') == std::string_view::npos && std::ranges::none_of(split(name, '/'), is_odd);
}

bool is_own(std::string_view name) { return leaf_of(name) == kOwnFolder || leaf_of(name).starts_with(".stint-"); }

bool matches_any(std::string_view name, const Strings& patterns) {
  for (const auto& written : patterns) {
    const std::string pattern(trim(std::string_view(written).substr(written.starts_with("./") ? 1 : 0), "/"));
    const bool whole_path = written.starts_with('/') || written.starts_with("./") || contains(pattern, "/");
    for (auto path = name; !path.empty(); path = parent_of(path)) {
      const std::string subject(whole_path ? path : leaf_of(path));
      if (subject == pattern || ::fnmatch(pattern.c_str(), subject.c_str(), FNM_PATHNAME) == 0) return true;
    }
  }
  return false;
}

bool Patterns::match(std::string_view name) {
  if (!matches_any(name, all_)) return false;
  std::erase_if(unmatched_, [&](const std::string& pattern) { return matches_any(name, {pattern}); });
  return true;
}

std::string escape_name(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c == '\\' || c == '\n' || c == '\r') text += '\\';
    text += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  return text;
}

std::string unescape_name(std::string_view text) {
  std::string name;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool escaped = text[i] == '\\' && i + 1 < text.size();
    const char c = text[escaped ? ++i : i];
    name += !escaped ? c : c == 'n' ? '\n' : c == 'r' ? '\r' : c;
  }
  return name;
}

std::string some_of(const Strings& names) {
  constexpr std::size_t kMostShown = 5;
  Strings shown;
  for (std::size_t i = 0; i < std::min(names.size(), kMostShown); ++i) shown.push_back(escape_name(names[i]));
  const auto rest = names.size() - shown.size();
  return join(shown, ", ") + (rest == 0 ? "" : " and " + std::to_string(rest) + " more");
}

}  // namespace stint::transfer
