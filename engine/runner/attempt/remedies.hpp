#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// The remedy that a failed attempt has last called for, or null. It holds until the job is sealed or gets a new budget.
const journal::Remedy* remedy_in_force(const journal::Order& order, const journal::JobRecord& history);

// Names in `ending` the first remedy that matches the attempt's log and has tries left.
void choose_remedy(const AttemptFiles& attempt_files, const journal::JobRecord& history, journal::Ending& ending);

// For people: "DT=450", "./perturb.sh".
Strings changes_of(const journal::Remedy& remedy);

// Whether the job has made its checkpoint since its remedy was last chosen.
bool has_checkpoint_under_remedy(const journal::JobRecord& history);

}  // namespace stint::runner
