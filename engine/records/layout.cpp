#include "engine/records/layout.hpp"

#include <fmt/core.h>

#include <cstdint>

namespace stint::records {

std::filesystem::path spread(std::string_view name) {
  // FNV-1a. It is part of the stored format, which std::hash could not be.
  std::uint32_t hash = 2166136261U;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  return fmt::format("{:03x}/{}", (hash ^ (hash >> 16U)) & 0xFFFU, name);
}

}  // namespace stint::records
