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

bool is_spent(std::string_view shares, const std::string& account) {
  std::map<std::string, bool> spent;
  Strings own;
  for (const auto& line : words(shares, "\n")) {
    const auto fields = split(line, '|');
    if (fields.size() != 4) continue;
    if (!fields[1].empty() && (account.empty() || lower(account) == fields[0])) own.push_back(fields[0]);
    auto usage = parse_config(replace_all(fields[3], ",", "\n"));
    for (const auto& [kind, limit] : parse_config(replace_all(fields[2], ",", "\n"))) {
      // A limit of 0 on GPUs, say, does not stop a job that has none.
      if (kind == "cpu" || kind == "billing" || kind == "node")
        spent[fields[0]] =
            spent[fields[0]] || parse_integer(usage[kind]).value_or(0) >= parse_integer(limit).value_or(INT64_MAX);
    }
  }
  return !own.empty() && std::ranges::all_of(own, [&](const std::string& name) { return spent[name]; });
}

}  // namespace stint::slurm
