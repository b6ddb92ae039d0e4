#pragma once

#include "base/json.hpp"
#include "engine/report/stats.hpp"

namespace stint::report {

enum class Breakdown { section, member, both };

std::string stats_text(const Stats& stats, Breakdown by);
std::string stats_csv(const Stats& stats, Breakdown by);
Json stats_json(const Stats& stats, Breakdown by);

}  // namespace stint::report
