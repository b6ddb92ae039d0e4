#pragma once

#include <cstdint>

// What a transfer accepts, for it and for the check of a workflow.
namespace stint {

inline constexpr int kMostStreams = 32;
// 0 means no bundles.
inline bool is_bundle_size(std::int64_t bytes) { return bytes == 0 || bytes >= 16384; }

}  // namespace stint
