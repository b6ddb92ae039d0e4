#pragma once

#include "engine/workflow/workflow.hpp"

namespace stint::workflow {

// Reads every key and template of one job, and reports what is wrong with them. That also loads the templates
// that the campaign will freeze. True if the job's keys depend on its place, so that its siblings need a look too.
bool check_job(const Workflow& workflow, const Place& place, Diagnostics& diagnostics);

// Reads the templates that an earlier job may make, as they are now, and only warns of their faults. Returns those that
// are not there.
Strings check_late_files(const Workflow& workflow, const Place& place, Diagnostics& diagnostics);

// Warns if two jobs of a section that do not wait for each other would share an archive.
void check_apart(const Workflow& workflow, const Place& one, const Place& other, Diagnostics& diagnostics);

// Reports near misses, and keys that have no effect. Call it last: a key that a template uses is no typo.
void check_keys(const Workflow& workflow, Diagnostics& diagnostics);

}  // namespace stint::workflow
