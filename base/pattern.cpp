#include "base/pattern.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace stint {

Pattern::Pattern(const std::string& text) {
  const int error = ::regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB);
  if (error == 0) return;
  std::array<char, 200> message{};
  ::regerror(error, &compiled_, message.data(), message.size());
  throw UserError("{}", message.data());
}

bool Pattern::is_in_any(const Strings& lines) const {
  return std::ranges::any_of(
      lines, [&](const std::string& line) { return ::regexec(&compiled_, line.c_str(), 0, nullptr, 0) == 0; });
}

}  // namespace stint
