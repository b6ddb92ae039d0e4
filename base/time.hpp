#pragma once

#include <cstdint>
#include <string>

namespace stint {

// Milliseconds since 1970, UTC.
using Time = std::int64_t;
inline constexpr Time kSecond = 1000;
inline constexpr Time kHour = 3600 * kSecond;

// "2030-01-31T12:00:00.250Z"
std::string iso_time(Time time);
// "2030-01-31 13:00:00", in the user's time zone.
std::string local_time(Time time);
// "01:30:00"; the hours may pass 24.
std::string clock_duration(std::int64_t seconds);
// "4 s", "12 min", "3 h 05 min", "4 d 2 h".
std::string spoken_duration(Time span);

}  // namespace stint
