#pragma once

#include "engine/workflow/templates/scope.hpp"
#include "spec/login.hpp"

namespace stint::workflow {

// Of the job's platform. It has no hosts if that is this machine.
Login read_login(Scope& scope);

}  // namespace stint::workflow
