#pragma once

#include <cstdint>

// What a transfer accepts, for it and for the check of a workflow.
namespace stint {

inline constexpr int kMostStreams = 32;
inline constexpr std::int64_t kLeastBundleBytes = 16384;

}  // namespace stint
