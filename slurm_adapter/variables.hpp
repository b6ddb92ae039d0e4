#pragma once

#include "slurm_adapter/directives.hpp"

namespace stint::slurm {

// The starts of the variables that sbatch must not see. SBATCH_ACCOUNT and its like beat #SBATCH lines, so they are
// left only where the request is silent, and never for what stint sets itself.
Strings variables_overruled_by(const Request& request);

}  // namespace stint::slurm
