#include "slurm_adapter/site.hpp"

#include <algorithm>

namespace stint::slurm {

std::map<std::string, std::string> parse_config(std::string_view text) {
  std::map<std::string, std::string> config;
  for (const std::string_view line : words(text, "\n")) {
    if (const auto at = line.find('='); at != std::string_view::npos)
      config.emplace(trim(line.substr(0, at)), trim(line.substr(at + 1)));
  }
  return config;
}

std::optional<std::int64_t> lowest_limit(std::string_view text, const Strings& names) {
  std::optional<std::int64_t> lowest;
  for (const auto& line : words(text, "\n")) {
    const auto fields = split(line, '|');
    if (!names.empty() && std::ranges::count(names, fields[0]) == 0) continue;
    for (const auto& field : std::span(fields).subspan(1)) {
      if (const auto limit = parse_integer(field); limit && *limit > 0)
        lowest = std::min(*limit, lowest.value_or(*limit));
    }
  }
  return lowest;
}

}  // namespace stint::slurm
