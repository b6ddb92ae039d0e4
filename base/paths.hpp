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

// The place of the colon in host:path, where the host may be an address in brackets.
inline std::optional<std::size_t> end_of_host(std::string_view address) {
  const auto bracket = address.find("]:");
  const auto colon = bracket < address.find('/') ? bracket + 1 : address.find(':');
  return colon != 0 && colon < address.find('/') ? std::optional(colon) : std::nullopt;
}

// Absolute, with links resolved as far as it exists, and no slash at the end.
inline std::filesystem::path real_path(const std::filesystem::path& path) {
  return (std::filesystem::weakly_canonical(std::filesystem::absolute(path)) / "").parent_path();
}

}  // namespace stint
