#pragma once

#include "engine/cli/folder_claims.hpp"
#include "engine/cli/reading.hpp"

namespace stint::cli {

// Freezes the workflow, unless its campaign has begun. Nothing is made or submitted if it has errors.
records::Layout prepare(const WorkflowArguments& arguments, Claiming claiming = Claiming::afresh);

}  // namespace stint::cli
