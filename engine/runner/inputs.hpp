#pragma once

#include "engine/runner/keeper.hpp"

namespace stint::runner {

// The files of SEAL.INPUTS, with their hashes. Only the first job to meet a version of a file reads it, and that job
// reports a change. Throws if a glob matches nothing.
Files record_inputs(Keeper& keeper);

}  // namespace stint::runner
