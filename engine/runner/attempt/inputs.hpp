#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// The files of SEAL.INPUTS, with their hashes. Only the first job to meet a version of a file reads it, and that job
// reports a change. Throws if a glob matches nothing.
Files record_inputs(AttemptFiles& attempt_files);

}  // namespace stint::runner
