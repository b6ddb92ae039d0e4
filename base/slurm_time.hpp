#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stint {

// Seconds, from any form that Slurm takes or prints: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
std::optional<std::int64_t> parse_slurm_time(std::string_view text);

}  // namespace stint
