#pragma once

#include "engine/workflow/templates/scope.hpp"
#include "spec/job_setup.hpp"

namespace stint::workflow {

// PLACEMENT, MODULES, SPACK, PROFILE, STRIPE and LOCAL_SCRATCH.
JobSetup read_setup(Scope& scope, const std::filesystem::path& work_dir);
// What PLACEMENT gives --distribution. Empty for nothing.
std::string read_distribution(Scope& scope);

}  // namespace stint::workflow
