#pragma once

#include "base/json.hpp"
#include "engine/report/timesheet.hpp"

// How the same work fares on more cores. docs/statistics.md defines each figure.
namespace stint::report {

struct ScalingPoint {
  int cores = 0;
  std::int64_t jobs = 0;
  double seconds = 0;  // Their median.
};

// Amdahl's law: on n cores a job takes serial_seconds + parallel_seconds / n.
struct Amdahl {
  double serial_seconds = 0;
  double parallel_seconds = 0;

  [[nodiscard]] double seconds_on(int cores) const { return serial_seconds + parallel_seconds / cores; }
  [[nodiscard]] double serial_share() const { return serial_seconds / seconds_on(1); }
};

// Of one section, or of the sections that one FOR made.
struct ScalingStudy {
  std::string name;
  Strings sections;
  std::vector<ScalingPoint> points;  // At least two, the fewest cores first.
  Amdahl fit;
};

// Throws if nothing has completed on two different numbers of cores.
std::vector<ScalingStudy> compute_scaling(const Timesheet& sheet, const Progress& progress);

std::string scaling_text(const std::vector<ScalingStudy>& studies);
std::string scaling_csv(const std::vector<ScalingStudy>& studies);
Json scaling_json(const std::vector<ScalingStudy>& studies);

}  // namespace stint::report
