#pragma once

#include <fmt/core.h>

#include <array>
#include <stdexcept>
#include <string>

// The model counts months from January of year 0, and its years have 365 days.
namespace ebm {

inline constexpr double kSecondsPerDay = 86400;

inline int first_day_of(int month) {
  constexpr std::array kDaysBefore{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  return month / 12 * 365 + kDaysBefore.at(static_cast<std::size_t>(month % 12));
}

inline int days_in(int month) { return first_day_of(month + 1) - first_day_of(month); }

inline std::string year_and_month(int month) { return fmt::format("{:04}{:02}", month / 12, month % 12 + 1); }

inline int parse_month(const std::string& date) {
  const bool is_first_of_month =
      date.size() == 8 && date.ends_with("01") && date.find_first_not_of("0123456789") == std::string::npos;
  const int month = is_first_of_month ? std::stoi(date.substr(4, 2)) : 0;
  if (month < 1 || month > 12)
    throw std::runtime_error(fmt::format("{} is not the first of a month, written YYYYMM01", date));
  return std::stoi(date.substr(0, 4)) * 12 + month - 1;
}

}  // namespace ebm
