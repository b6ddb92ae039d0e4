#pragma once

#include "engine/report/stats.hpp"
#include "engine/report/status.hpp"

namespace stint::web {

// In Prometheus's text format. Labels name sections, never jobs or members, so the series stay few.
std::string metrics_text(const report::Status& status, const report::Stats& stats);

}  // namespace stint::web
