#pragma once

#include "engine/workflow/project.hpp"

namespace stint::cli {

// Clones into `folder`. Throws a Failure with git's own words.
workflow::ProjectFiles clone_project(const workflow::Project& project, const std::filesystem::path& folder);
// Empty if the folder is not the top of a repository.
std::string commit_of(const std::filesystem::path& folder);

}  // namespace stint::cli
