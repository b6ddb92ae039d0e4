#include "engine/runner/files/file_defects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "engine/runner/files/netcdf_length.hpp"

namespace stint::runner {
namespace {

// Returns fewer than `count` bytes at the file's end.
std::string bytes_at(std::istream& file, std::uint64_t at, std::size_t count) {
  file.clear();
  file.seekg(static_cast<std::streamoff>(at));
  std::string bytes(count, '\0');
  bytes.resize(static_cast<std::size_t>(file.read(bytes.data(), static_cast<std::streamsize>(count)).gcount()));
  return bytes;
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
  return value;
}

// The place of the first byte from `at` on that is not zero, or the file's size.
std::uint64_t end_of_zeros(std::istream& file, std::uint64_t at) {
  for (std::size_t count = 8;; count = std::min<std::size_t>(count * 8, 1U << 20U)) {
    const auto bytes = bytes_at(file, at, count);
    const auto zeros = std::min(bytes.find_first_not_of('\0'), bytes.size());
    at += zeros;
    if (zeros < count) return at;
  }
}

// Each record has its length before it and after it.
struct Records {
  std::set<std::uint64_t> lengths;  // Of the whole ones.
  bool is_whole = false;
  std::optional<std::uint64_t> cut_length;  // Of a last one that passes the file's end.
};

Records records_in(std::istream& file, std::uint64_t size, bool is_big_endian) {
  constexpr std::uint64_t kMark = 4;
  constexpr std::size_t kWindow = 65536;
  // A file may have millions of short records.
  std::string window;
  std::uint64_t window_at = 0;
  const auto marks_at = [&](std::uint64_t at) {
    if (at + 2 * kMark > window_at + window.size())
      window = bytes_at(file, window_at = at, at == 0 ? 2 * kMark : kWindow);
    return window.substr(at - window_at, 2 * kMark);
  };
  Records found;
  for (std::uint64_t at = 0; at < size;) {
    const auto start = marks_at(at);
    const auto mark = start.substr(0, kMark);
    const auto length = big_endian(is_big_endian ? mark : std::string(mark.rbegin(), mark.rend()));
    // A negative length chains the parts of a record above 2 GiB.
    if (length > INT32_MAX) return found;
    if (at + length + 2 * kMark > size) {
      found.cut_length = length;
      return found;
    }
    if (!marks_at(at + kMark + length).starts_with(mark)) return found;
    // A plain array that has one number throughout looks like records of that length.
    if (start != mark + mark) found.lengths.insert(length);
    at += length + 2 * kMark;
    if (found.lengths.empty()) return found;
  }
  found.is_whole = !found.lengths.empty();
  return found;
}

// Beside fort.10 there may be a fort.20 of text, so the file must also start as the one of records does.
bool starts_like_records(std::istream& file, const host::Path& like) {
  std::ifstream other(like, std::ios::binary);
  const auto size = static_cast<std::uint64_t>(host::stamp_of(like).value_or(host::FileStamp{}).size);
  return bytes_at(file, 0, 4) == bytes_at(other, 0, 4) &&
         (records_in(other, size, false).is_whole || records_in(other, size, true).is_whole);
}

bool has_netcdf_start(const host::Path& path) {
  std::ifstream file(path, std::ios::binary);
  const auto start = bytes_at(file, 0, 4);
  return start == "\x89HDF" || start == "CDF\x01" || start == "CDF\x02" || start == "CDF\x05";
}

}  // namespace

std::optional<std::string> grib_defect(std::istream& file, std::uint64_t size) {
  constexpr std::size_t kHeader = 16;
  constexpr std::uint64_t kLargeFlag = 0x800000;
  constexpr std::uint64_t kLargeUnit = 120;
  for (std::uint64_t at = 0; at < size; at = end_of_zeros(file, at)) {
    const auto header = bytes_at(file, at, kHeader);
    const auto cut_short = fmt::format("it is truncated: its GRIB message at byte {} has no end", at);
    if (at > 0 && header.size() < kHeader && std::string_view("GRIB").starts_with(header.substr(0, 4)))
      return cut_short;
    if (header.size() < kHeader || !header.starts_with("GRIB") || (header[7] != 1 && header[7] != 2)) break;
    const auto length = big_endian(header[7] == 1 ? header.substr(4, 3) : header.substr(8));
    if (length < kHeader) break;
    if (length > size - at || bytes_at(file, at + length - 4, 4) != "7777") {
      // ECMWF counts a large message of edition 1 in units, and only its inner sections tell the rest.
      const bool may_be_large =
          header[7] == 1 && length > kLargeFlag && (length - kLargeFlag - 1) * kLargeUnit < size - at;
      return may_be_large ? std::nullopt : std::optional(cut_short);
    }
    at += length;
  }
  return std::nullopt;
}

std::optional<std::string> fortran_defect(std::istream& file, std::uint64_t size, bool is_known_as_records) {
  const std::array readings{records_in(file, size, false), records_in(file, size, true)};
  if (std::ranges::any_of(readings, &Records::is_whole)) return std::nullopt;
  for (const auto& records : readings) {
    if (records.cut_length && (is_known_as_records || records.lengths.contains(*records.cut_length)))
      return "it is truncated: its last Fortran record has no end";
  }
  return std::nullopt;
}

std::optional<std::string> defect_of_file(const host::Path& path, const host::Path& like) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;  // Hashing it names the cause.
  const auto size = static_cast<std::uint64_t>(file.seekg(0, std::ios::end).tellg());
  const auto is_named = [&](const Strings& endings) {
    return std::ranges::count(endings, lower(path.extension().string())) > 0;
  };
  // An empty GRIB file is one with no messages.
  const bool needs_header = is_named({".nc", ".nc3", ".nc4", ".h5", ".hdf5"}) ||
                            (size > 0 && is_named({".grb", ".grb1", ".grb2", ".grib", ".grib1", ".grib2"}));
  if ((needs_header || !like.empty()) && end_of_zeros(file, 0) == size && (needs_header || has_netcdf_start(like)))
    return size == 0 ? "it is empty" : "it holds nothing but zeros";
  file.clear();
  if (auto defect = netcdf_defect(file.seekg(0), size)) return defect;
  if (auto defect = grib_defect(file, size)) return defect;
  if (!fortran_defect(file, size, true)) return std::nullopt;
  return fortran_defect(file, size, !like.empty() && starts_like_records(file, like));
}

}  // namespace stint::runner
