#include "engine/report/time_stamps.hpp"

#include <algorithm>

namespace stint::report {
namespace {

constexpr std::string_view kInStamp = "0123456789:.";

bool is_near(std::int64_t seconds, Time now) {
  constexpr std::int64_t kYear = std::int64_t{366} * 86'400;
  return std::abs(seconds - now / kSecond) < kYear;
}

// The length from `at` to the end of a stamp in text, such as 14:03:59.25 or 1798600000.5, that includes that place.
std::optional<std::size_t> rest_of_stamp(std::string_view text, std::size_t at, Time now) {
  const auto before = at == 0 ? std::string_view::npos : text.find_last_not_of(kInStamp, at - 1);
  const auto start = before == std::string_view::npos ? 0 : before + 1;
  const auto end = std::min(text.find_first_not_of(kInStamp, at), text.size());
  const auto stamp = text.substr(start, std::min<std::size_t>(end - start, 40));
  const auto digits = stamp.substr(0, stamp.find('.'));
  const bool is_count =
      digits.size() >= 10 && digits.size() % 3 == 1 && is_near(parse_integer(digits.substr(0, 10)).value_or(0), now);
  return is_count || std::ranges::count(digits, ':') >= 2 ? std::optional(end - at) : std::nullopt;
}

// The same for four bytes in either order, as in a gzip or HDF5 header.
std::optional<std::size_t> rest_of_binary_stamps(std::string_view one, std::size_t at, std::string_view other,
                                                 std::size_t other_at, Time now) {
  const auto is_stamp = [&](std::string_view bytes, bool is_big_endian) {
    std::int64_t seconds = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i)
      seconds = seconds * 256 + static_cast<unsigned char>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
    return bytes.size() == 4 && is_near(seconds, now);
  };
  for (std::size_t back = 0; back < 4 && back <= std::min(at, other_at); ++back) {
    for (const bool is_big_endian : {false, true}) {
      if (is_stamp(one.substr(at - back, 4), is_big_endian) &&
          is_stamp(other.substr(other_at - back, 4), is_big_endian))
        return 4 - back;
    }
  }
  return std::nullopt;
}

}  // namespace

bool differ_only_in_time_stamps(std::string_view one, std::string_view other, Time now) {
  // Among many numbers, some would look like times by chance.
  constexpr int kMostBinaryStamps = 1000;
  int binary_stamps = 0;
  for (std::size_t at = 0, other_at = 0;;) {
    const auto same = static_cast<std::size_t>(
        std::mismatch(one.begin() + at, one.end(), other.begin() + other_at, other.end()).first - (one.begin() + at));
    at += same;
    other_at += same;
    if (at == one.size() && other_at == other.size()) return one != other;
    auto rest = rest_of_stamp(one, at, now);
    auto other_rest = rest_of_stamp(other, other_at, now);
    if (!rest || !other_rest || *rest + *other_rest == 0) {
      const bool is_text = one.substr(0, 4096).find('\0') == std::string::npos;
      rest = other_rest = is_text ? std::nullopt : rest_of_binary_stamps(one, at, other, other_at, now);
      if (!rest || ++binary_stamps > kMostBinaryStamps) return false;
    }
    at += *rest;
    other_at += *other_rest;
  }
}

bool files_differ_only_in_time_stamps(const host::Path& one, const host::Path& other) {
  constexpr std::int64_t kMostBytes = std::int64_t{512} << 20;
  const auto first = host::stamp_of(one);
  const auto second = host::stamp_of(other);
  return first && second && std::max(first->size, second->size) <= kMostBytes &&
         differ_only_in_time_stamps(host::read_file(one).value_or(""), host::read_file(other).value_or(""),
                                    first->modified_ns / 1'000'000);
}

}  // namespace stint::report
