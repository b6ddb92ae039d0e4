#include "engine/runner/files/netcdf_length.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

namespace stint::runner {
namespace {

using Count = std::uint64_t;
constexpr Count kHuge = std::numeric_limits<Count>::max() / 4;

Count times(Count a, Count b) { return b != 0 && a > kHuge / b ? kHuge : a * b; }
Count plus(Count a, Count b) { return std::min(std::min(a, kHuge) + std::min(b, kHuge), kHuge); }
Count padded(Count bytes) { return plus(bytes, 3) / 4 * 4; }

class BrokenHeader : public std::exception {};

// CDF-1, CDF-2 and CDF-5, which are big-endian.
class ClassicHeader {
 public:
  ClassicHeader(std::istream& file, Count size, char version)
      : file_(file), size_(size), count_bytes_(version == 5 ? 8 : 4), offset_bytes_(version == 1 ? 4 : 8) {}

  Count stated_length() {
    auto records = count();
    if (records == (count_bytes_ == 4 ? 0xFFFFFFFFU : ~Count{0})) records = 0;  // A stream, which states none.
    for (auto dimensions = list_length(); dimensions > 0; --dimensions) {
      skip(count());
      lengths_.push_back(count());
    }
    skip_attributes();
    std::vector<Variable> per_record;
    Count length = 0;
    for (auto variables = list_length(); variables > 0; --variables) {
      const auto found = variable();
      if (found.is_per_record) per_record.push_back(found);
      if (!found.is_per_record) length = std::max(length, plus(found.begin, found.bytes));
    }
    Count record_bytes = 0;
    for (const auto& found : per_record)
      record_bytes = plus(record_bytes, per_record.size() == 1 ? found.bytes : padded(found.bytes));
    for (const auto& found : per_record) {
      if (records > 0)
        length = std::max(length, plus(plus(found.begin, times(records - 1, record_bytes)), found.bytes));
    }
    return length;
  }

 private:
  struct Variable {
    Count begin = 0;
    Count bytes = 1;
    bool is_per_record = false;
  };

  Count number(int bytes) {
    Count value = 0;
    for (int i = 0; i < bytes; ++i) value = value << 8U | static_cast<unsigned char>(file_.get());
    if (!file_) throw BrokenHeader();
    return value;
  }
  Count count() { return number(count_bytes_); }

  Count list_length() {
    number(4);  // The list's tag.
    return count();
  }

  void skip(Count bytes) {
    if (bytes > size_) throw BrokenHeader();
    file_.seekg(static_cast<std::streamoff>(padded(bytes)), std::ios::cur);
  }

  Count type_bytes() {
    constexpr std::array<Count, 12> kSizes{0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const auto type = number(4);
    if (type == 0 || type >= kSizes.size()) throw BrokenHeader();
    return kSizes.at(type);
  }

  void skip_attributes() {
    for (auto attributes = list_length(); attributes > 0; --attributes) {
      skip(count());
      const auto each = type_bytes();
      skip(times(count(), each));
    }
  }

  Variable variable() {
    Variable found;
    skip(count());
    for (auto rank = count(); rank > 0; --rank) {
      const auto dimension = count();
      if (dimension >= lengths_.size()) throw BrokenHeader();
      found.is_per_record = found.is_per_record || lengths_[dimension] == 0;
      found.bytes = times(found.bytes, std::max<Count>(lengths_[dimension], 1));
    }
    skip_attributes();
    found.bytes = times(found.bytes, type_bytes());
    count();  // The stated size, which overflows at 4 GiB.
    found.begin = number(offset_bytes_);
    return found;
  }

  std::istream& file_;
  Count size_;
  int count_bytes_;
  int offset_bytes_;
  std::vector<Count> lengths_;
};

// NetCDF-4 is HDF5, whose superblock holds the address of the file's end.
Count hdf5_length(std::istream& file) {
  std::array<char, 56> block{};
  if (!file.seekg(0).read(block.data(), block.size())) throw BrokenHeader();
  const int version = block[8] & 0xFF;
  if (version > 3 || block.at(version < 2 ? 13 : 9) != 8) return 0;  // Addresses of another width.
  const std::size_t at = version == 0 ? 40 : version == 1 ? 44 : 28;
  Count length = 0;
  for (std::size_t i = 8; i-- > 0;) length = length << 8U | static_cast<unsigned char>(block.at(at + i));
  return length;
}

}  // namespace

std::optional<std::string> netcdf_defect(std::istream& file, std::uint64_t size) {
  std::array<char, 4> start{};
  if (!file.read(start.data(), start.size())) return std::nullopt;
  const std::string_view magic(start.data(), start.size());
  Count length = 0;
  try {
    if (magic == "CDF\x01" || magic == "CDF\x02" || magic == "CDF\x05")
      length = ClassicHeader(file, size, magic[3]).stated_length();
    if (magic == "\x89HDF") length = hdf5_length(file);
  } catch (const BrokenHeader&) {
    return "its NetCDF header is cut short or damaged";
  }
  if (size >= length) return std::nullopt;
  return fmt::format("it is truncated: it has {} bytes, and its NetCDF header needs {}", size, length);
}

}  // namespace stint::runner
