#pragma once

#include "engine/cli/reading.hpp"
#include "engine/ops/folder_claims.hpp"

namespace stint::cli {

// Freezes the workflow, unless its campaign has begun. Nothing is made or submitted if it has errors.
journal::Layout prepare(const WorkflowArguments& arguments, ops::Claiming claiming = ops::Claiming::afresh);

}  // namespace stint::cli
