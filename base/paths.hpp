#pragma once

#include <filesystem>
#include <optional>

namespace stint {

// The rest of `path` if it is `folder` or lies below it, going by the names alone.
inline std::optional<std::filesystem::path> path_below(const std::filesystem::path& path,
                                                       const std::filesystem::path& folder) {
  auto rest = path.lexically_normal().lexically_relative(folder.lexically_normal());
  if (rest.empty() || *rest.begin() == "..") return std::nullopt;
  return rest;
}

// As in wrfout_d01_2020-01-31_06:00:00, or 2020-01-31T06:00.
inline bool is_in_time_of_day(std::string_view name, std::size_t colon) {
  const auto is_digit = [&](std::size_t at) { return at < name.size() && name[at] >= '0' && name[at] <= '9'; };
  return colon >= 4 && is_digit(colon - 4) && (name[colon - 3] == '_' || name[colon - 3] == 'T') &&
         is_digit(colon - 2) && is_digit(colon - 1) && is_digit(colon + 1) && is_digit(colon + 2) &&
         !is_digit(colon + 3);
}

// The place of the colon in host:path, where the host may be an address in brackets.
inline std::optional<std::size_t> end_of_host(std::string_view address) {
  const auto bracket = address.find("]:");
  const auto colon = bracket < address.find('/') ? bracket + 1 : address.find(':');
  if (colon != std::string_view::npos && is_in_time_of_day(address, colon)) return std::nullopt;
  return colon != 0 && colon < address.find('/') ? std::optional(colon) : std::nullopt;
}

// Absolute, with links resolved as far as it exists, and no slash at the end.
inline std::filesystem::path real_path(const std::filesystem::path& path) {
  return (std::filesystem::weakly_canonical(std::filesystem::absolute(path)) / "").parent_path();
}

}  // namespace stint
