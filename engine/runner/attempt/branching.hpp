#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// Copies the restarts that another campaign's job has sealed into the work folder. It only reads that campaign.
void bring_branch(const AttemptFiles& attempt_files);

}  // namespace stint::runner
