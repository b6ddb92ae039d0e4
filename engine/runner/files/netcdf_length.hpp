#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>

namespace stint::runner {

// Holds a NetCDF file, known by its first bytes, against the length that its header states. The library itself
// reads a truncated classic file without an error. Nothing for a whole file, or one of another kind.
std::optional<std::string> netcdf_defect(std::istream& file, std::uint64_t size);

}  // namespace stint::runner
