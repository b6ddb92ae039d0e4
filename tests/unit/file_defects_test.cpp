#include "engine/runner/files/file_defects.hpp"

#include <random>

#include "host/machine.hpp"
#include "tests/unit/catch.hpp"

namespace stint::runner {
namespace {

std::string number_bytes(std::uint64_t value, int count, bool is_big_endian = true) {
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += static_cast<char>(value >> (8 * (is_big_endian ? count - 1 - i : i)));
  return bytes;
}

std::string fortran_record(std::size_t length, bool is_big_endian = false) {
  const auto mark = number_bytes(length, 4, is_big_endian);
  return mark + std::string(length, 'x') + mark;
}

std::string grib_message(int edition, std::size_t length) {
  const auto header =
      edition == 1 ? "GRIB" + number_bytes(length, 3) + '\1' : "GRIB" + number_bytes(2, 4) + number_bytes(length, 8);
  return header + std::string(length - header.size() - 4, 'x') + "7777";
}

std::string repeated(const std::string& bytes, int times) {
  std::string all;
  while (times-- > 0) all += bytes;
  return all;
}

bool has_defect(const std::string& name, const std::string& content, const std::string& earlier = {}) {
  const host::TemporaryFolder folder;
  host::write_file(folder.path() / name, content, host::Durability::cached);
  host::write_file(folder.path() / "earlier", earlier, host::Durability::cached);
  return defect_of_file(folder.path() / name, earlier.empty() ? "" : folder.path() / "earlier").has_value();
}

TEST_CASE("a GRIB file is whole when its last message is") {
  const int edition = GENERATE(1, 2);
  const auto message = grib_message(edition, 500);
  const auto file = message + std::string(20, '\0') + message;
  CHECK_FALSE(has_defect("fields", file));
  CHECK_FALSE(has_defect("fields", file + "a trailer that is no message"));
  for (const std::size_t size : {16, 250, 499, 522, 530, 1019}) CHECK(has_defect("fields", file.substr(0, size)));
  CHECK(has_defect("fields", message.substr(0, 250) + std::string(250, '\0')));
}

TEST_CASE("a file of Fortran records is judged by its own repeats, or by the chunk before") {
  const bool is_big_endian = GENERATE(false, true);
  const auto field = fortran_record(4000, is_big_endian);
  const auto file = fortran_record(12, is_big_endian) + repeated(field, 40);
  CHECK_FALSE(has_defect("restart", file, field));
  CHECK(has_defect("restart", file.substr(0, file.size() - 1)));
  CHECK(has_defect("restart", file.substr(0, file.size() / 2)));
  CHECK(has_defect("restart", field.substr(0, 2000), field));
  CHECK_FALSE(has_defect("restart", field.substr(0, 2000)));
  CHECK_FALSE(has_defect("restart", "", field));
}

TEST_CASE("a NetCDF file with no header is known by its name, or by the chunk before") {
  for (const auto& content : {std::string(), std::string(100'000, '\0')}) {
    CHECK(has_defect("restart.nc", content));
    CHECK(has_defect("wrfrst_0002", content, "CDF\x02 and the rest"));
    CHECK_FALSE(has_defect("wrfrst_0002", content, "a text"));
    CHECK_FALSE(has_defect("mask.bin", content));
  }
}

TEST_CASE("sound files of other kinds pass, however they start") {
  CHECK_FALSE(has_defect("notes", "GRIB files are in the other folder\n"));
  CHECK_FALSE(has_defect("none.grib", ""));
  CHECK_FALSE(has_defect("fort.20", "step 1 is done\n", fortran_record(80)));
  CHECK_FALSE(has_defect("header-then-floats",
                         fortran_record(8) + fortran_record(80) + repeated(number_bytes(0x3f800000, 4, false), 99)));
  for (const int value : {1, 4, 8, 12, 100}) {
    for (int count = 1; count < 60; ++count) {
      const auto array = repeated(number_bytes(static_cast<std::uint64_t>(value), 4, false), count);
      CHECK_FALSE(has_defect("constant", array, array + array));
    }
  }
  std::mt19937 dice(1);
  for (int file = 0; file < 200; ++file) {
    std::string bytes;
    for (int word = 0; word < 100; ++word) bytes += number_bytes(dice(), 4);
    CHECK_FALSE(has_defect("random", bytes, bytes));
  }
}

}  // namespace
}  // namespace stint::runner
