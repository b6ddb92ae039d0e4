#include "base/size.hpp"

#include <fmt/format.h>

#include <charconv>

#include "base/text.hpp"

namespace stint {
namespace {

constexpr std::string_view kPrefixes = "KMGTP";

}  // namespace

std::string size_text(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kPrefixes.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}iB", value, kPrefixes[unit]);
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  const auto number = text.substr(0, text.find_first_not_of("0123456789."));
  double value = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), value);
  if (error != std::errc() || end != number.data() + number.size()) return std::nullopt;
  const auto suffix = upper(trim(text.substr(number.size())));
  if (!suffix.empty() && suffix != "B") {
    const auto unit = kPrefixes.find(suffix[0]);
    const auto rest = suffix.substr(1);
    if (unit == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) return std::nullopt;
    for (std::size_t i = 0; i <= unit; ++i) value *= 1024;
  }
  if (value > 4e18) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

}  // namespace stint
