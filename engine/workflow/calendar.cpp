#include "engine/workflow/calendar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace stint::workflow {
namespace {

std::int64_t days_before_year(Calendar calendar, std::int64_t year) {
  const auto multiples = [year](std::int64_t of) { return (year + of - 1) / of; };
  switch (calendar) {
    case Calendar::gregorian: return 365 * year + multiples(4) - multiples(100) + multiples(400);
    case Calendar::julian: return 365 * year + multiples(4);
    case Calendar::noleap: return 365 * year;
    case Calendar::all_leap: return 366 * year;
    case Calendar::days_360: break;
  }
  return 360 * year;
}

// "1990-01-01T06:30" to "199001010630". Any other text comes back as it is.
std::string without_separators(std::string_view text) {
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  if (text.size() > kShape.size() || text.size() < 7 || text[4] != '-') return std::string(text);
  std::string digits;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (kShape[i] != '0' && text[i] != kShape[i]) return std::string(text);
    if (kShape[i] == '0') digits += text[i];
  }
  return digits.size() == 14 && digits.ends_with("00") ? digits.substr(0, 12) : digits;
}

}  // namespace

int days_in_month(Calendar calendar, int year, int month) {
  constexpr std::array kLengths{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (calendar == Calendar::days_360) return 30;
  if (month != 2) return kLengths.at(static_cast<std::size_t>(month - 1));
  return days_before_year(calendar, year + 1) - days_before_year(calendar, year) == 366 ? 29 : 28;
}

std::int64_t to_minutes(Calendar calendar, const Date& date) {
  auto days = days_before_year(calendar, date.year) + date.day - 1;
  for (int month = 1; month < date.month; ++month) days += days_in_month(calendar, date.year, month);
  return (days * 24 + date.hour) * 60 + date.minute;
}

Date from_minutes(Calendar calendar, std::int64_t minutes) {
  auto days = minutes / kMinutesPerDay;
  Date date{.year = static_cast<int>(days * 400 / days_before_year(calendar, 400)) + 1,
            .hour = static_cast<int>(minutes / 60 % 24),
            .minute = static_cast<int>(minutes % 60)};
  while (days_before_year(calendar, date.year) > days) --date.year;
  days -= days_before_year(calendar, date.year);
  while (days >= days_in_month(calendar, date.year, date.month))
    days -= days_in_month(calendar, date.year, date.month++);
  date.day = static_cast<int>(days) + 1;
  return date;
}

Date add(Calendar calendar, const Date& date, std::int64_t count, Unit unit) {
  if (unit == Unit::hour || unit == Unit::day) {
    return from_minutes(calendar, to_minutes(calendar, date) + count * (unit == Unit::hour ? 60 : kMinutesPerDay));
  }
  const auto months = std::int64_t{date.year} * 12 + date.month - 1 + count * (unit == Unit::year ? 12 : 1);
  auto result = date;
  result.year = static_cast<int>(months / 12);
  result.month = static_cast<int>(months % 12) + 1;
  result.day = std::min(date.day, days_in_month(calendar, result.year, result.month));
  return result;
}

std::optional<Date> parse_date(Calendar calendar, std::string_view text) {
  auto digits = without_separators(text);
  if (!is_digits(digits) || digits.size() < 4 || digits.size() > 12 || digits.size() % 2 != 0) return std::nullopt;
  digits += std::string_view("000001010000").substr(digits.size());
  const auto field = [&](std::size_t at, std::size_t length) {
    return static_cast<int>(parse_integer(digits.substr(at, length)).value_or(0));
  };
  const Date date{field(0, 4), field(4, 2), field(6, 2), field(8, 2), field(10, 2)};
  if (date.year < 1 || date.month < 1 || date.month > 12 || date.day < 1 || date.hour > 23 || date.minute > 59 ||
      date.day > days_in_month(calendar, date.year, date.month)) {
    return std::nullopt;
  }
  return date;
}

std::string format_date(const Date& date, int digits) {
  auto text = fmt::format("{:04}{:02}{:02}{:02}{:02}", date.year, date.month, date.day, date.hour, date.minute);
  text.resize(text.size() - static_cast<std::size_t>(12 - digits));
  return text;
}

}  // namespace stint::workflow
