#include "base/slurm_time.hpp"

#include <array>

#include "base/text.hpp"

namespace stint {

std::optional<std::int64_t> parse_slurm_time(std::string_view text) {
  constexpr std::array<std::int64_t, 4> kUnits{86400, 3600, 60, 1};
  const auto dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  auto fields = split(has_days ? text.substr(dash + 1) : text, ':');
  if (fields.size() > 3) return std::nullopt;
  if (has_days) fields.emplace(fields.begin(), text.substr(0, dash));
  std::size_t unit = has_days ? 0 : fields.size() == 3 ? 1 : 2;
  std::int64_t seconds = 0;
  for (const auto& field : fields) {
    if (!is_digits(field) || field.size() > 7) return std::nullopt;
    seconds += parse_integer(field).value_or(0) * kUnits.at(unit++);
  }
  return seconds;
}

}  // namespace stint
