#pragma once

#include <cstddef>
#include <cstdint>

// Far above real use. They are there so that a mistake is refused at once, before it exhausts a login node.
namespace stint::workflow::limits {

inline constexpr std::size_t kFileBytes = 2U << 20U;
inline constexpr std::size_t kFiles = 1000;
inline constexpr int kIncludeDepth = 32;
inline constexpr std::size_t kNesting = 100;
inline constexpr std::size_t kValues = 250'000;
inline constexpr std::size_t kTreeBytes = 32U << 20U;
inline constexpr std::size_t kFilledBytes = 8U << 20U;
inline constexpr int kPlaceholderDepth = 100;
inline constexpr std::int64_t kAxisLength = 1'000'000;
inline constexpr std::int64_t kJobs = 20'000'000;
inline constexpr std::int64_t kEdges = 100'000'000;
inline constexpr std::size_t kNameLength = 80;

}  // namespace stint::workflow::limits
