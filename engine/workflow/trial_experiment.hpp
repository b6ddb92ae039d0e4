#pragma once

#include <filesystem>

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

// Autosubmit's trial experiment has no project, and names templates that do not exist. Each of its jobs sleeps. Any
// sign of real work, such as one template that is there in `folder`, leaves the tree as it is.
void let_trial_experiment_sleep(Node& tree, const std::filesystem::path& folder, Diagnostics& diagnostics);

}  // namespace stint::workflow
