#include "base/log_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace stint {
namespace {

// The length of the escape sequence that starts the text; see ECMA-48.
std::size_t escape_length(std::string_view text) {
  if (text.size() < 2) return text.size();
  const auto past_first = [&](std::size_t from, char lowest) {
    const auto rest = text.substr(from);
    return from +
           static_cast<std::size_t>(std::ranges::find_if(rest, [&](char c) { return c >= lowest; }) - rest.begin()) + 1;
  };
  if (text[1] == '[') return past_first(2, '@');
  if (!contains("]PX^_", text.substr(1, 1))) return past_first(1, '0');
  const auto end = text.find_first_of("\a\33", 2);
  return end == std::string_view::npos ? text.size() : end + (text[end] == '\a' ? 1 : 2);
}

std::string last_frame(std::string_view line) {
  std::string shown;
  bool is_at_start = false;
  for (std::size_t at = 0; at < line.size(); at += line[at] == '\33' ? escape_length(line.substr(at)) : 1) {
    const auto c = static_cast<unsigned char>(line[at]);
    if (c == '\r') is_at_start = true;
    if (c == '\b' && !shown.empty()) shown.pop_back();
    if ((c < ' ' && c != '\t') || c == 0x7F) continue;
    if (std::exchange(is_at_start, false)) shown.clear();
    shown += line[at];
  }
  return shown;
}

std::string shortened(const std::string& line) {
  constexpr std::size_t kStart = 400;
  constexpr std::size_t kEnd = 200;
  if (line.size() <= 2 * kStart) return line;
  const auto whole = [&](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(line[at]) & 0xC0U) == 0x80U) --at;
    return at;
  };
  const auto from = whole(kStart);
  const auto to = whole(line.size() - kEnd);
  return fmt::format("{} [{} bytes left out] {}", line.substr(0, from), to - from, line.substr(to));
}

}  // namespace

std::string readable_tail(std::string_view log, int lines) {
  Strings shown;
  for (log = trim(log, "\n"); !log.empty() && std::ssize(shown) < lines;) {
    const auto start = log.rfind('\n') + 1;
    shown.push_back(shortened(last_frame(log.substr(start))));
    log = log.substr(0, start == 0 ? 0 : start - 1);
  }
  return join({shown.rbegin(), shown.rend()}, "\n");
}

}  // namespace stint
