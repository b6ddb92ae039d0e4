#pragma once

#include "base/text.hpp"
#include "engine/journal/layout.hpp"

namespace stint::runner {

// The call of `stint clean`. It takes paths, each with a NUL after it. For each that is the last copy of a sealed
// file, it returns that path and the sealed file's, in the same way.
std::string only_copies_call(const journal::Layout& layout, const std::string& paths);

}  // namespace stint::runner
