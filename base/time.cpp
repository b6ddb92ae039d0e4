#include "base/time.hpp"

#include <fmt/chrono.h>

namespace stint {

std::string iso_time(Time time) {
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(time / kSecond)), time % kSecond);
}

std::string local_time(Time time) {
  const auto seconds = static_cast<std::time_t>(time / kSecond);
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  return fmt::format("{:%F %T}", parts);
}

std::string clock_duration(std::int64_t seconds) {
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string spoken_duration(Time span) {
  const auto seconds = (span + kSecond / 2) / kSecond;
  if (seconds < 120) return fmt::format("{} s", seconds);
  if (seconds < 7200) return fmt::format("{} min", seconds / 60);
  if (span >= 72 * kHour) return fmt::format("{} d {} h", span / kHour / 24, span / kHour % 24);
  return fmt::format("{} h {:02} min", seconds / 3600, seconds / 60 % 60);
}

}  // namespace stint
