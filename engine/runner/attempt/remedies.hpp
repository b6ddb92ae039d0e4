#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// The one that the job's last failure with a remedy has called for. It stays in force until the job is sealed or reset.
const journal::Remedy* remedy_in_force(const journal::Order& order, const journal::JobRecord& history);

// Names in `ending` the first remedy that matches the attempt's log and has tries left.
void choose_remedy(const AttemptFiles& attempt_files, const journal::JobRecord& history, journal::Ending& ending);

// For people: "DT=450", "./perturb.sh".
Strings changes_of(const journal::Remedy& remedy);

}  // namespace stint::runner
