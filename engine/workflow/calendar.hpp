#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stint::workflow {

enum class Calendar { gregorian, noleap, all_leap, days_360, julian };
enum class Unit { hour, day, month, year };

struct Date {
  int year = 1;
  int month = 1;
  int day = 1;
  int hour = 0;
  int minute = 0;
  auto operator<=>(const Date&) const = default;
};

inline constexpr std::int64_t kMinutesPerDay = 1440;

int days_in_month(Calendar calendar, int year, int month);
// Minutes since the start of year 0.
std::int64_t to_minutes(Calendar calendar, const Date& date);
Date from_minutes(Calendar calendar, std::int64_t minutes);

// Months and years keep the day and time, but lower the day to the month's last if needed.
Date add(Calendar calendar, const Date& date, std::int64_t count, Unit unit);

// YYYY, YYYYMM, YYYYMMDD, YYYYMMDDhh or YYYYMMDDhhmm, or YYYY-MM-DD with an optional Thh:mm. Nothing if the
// calendar has no such date.
std::optional<Date> parse_date(Calendar calendar, std::string_view text);
// The first 8, 10 or 12 digits of YYYYMMDDhhmm.
std::string format_date(const Date& date, int digits);

}  // namespace stint::workflow
