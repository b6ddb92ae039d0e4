#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>

#include "host/files.hpp"

// What a file's own bytes show of its being cut short. A file of any other format than NetCDF, HDF5, GRIB or Fortran's
// unformatted records passes.
namespace stint::runner {

// `like` is a sound file of the same kind, such as the restart of the chunk before, or empty. It tells the format where
// too little of the file is left for that.
std::optional<std::string> defect_of_file(const host::Path& path, const host::Path& like = {});

std::optional<std::string> grib_defect(std::istream& file, std::uint64_t size);
// Any binary file can start like a record. So without `is_known_as_records`, it takes a file for one of records only if
// the record that is cut short has the length of an earlier one.
std::optional<std::string> fortran_defect(std::istream& file, std::uint64_t size, bool is_known_as_records);

}  // namespace stint::runner
