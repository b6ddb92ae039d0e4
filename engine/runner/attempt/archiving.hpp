#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// The ARCHIVE of a job, in a process of its own. It also purges what earlier jobs of its group had to leave.
// If a sealed file is damaged, it ends the attempt so that the daemon has the file made again; if the archive or a
// seal is gone, so that the job is held. Throws on any failure.
void run_archive(const AttemptFiles& attempt_files);

// Where a pull of STAGE has put sealed outputs, sorted. It seals them in turn, so that they are guarded here too.
Strings pulled_outputs(const AttemptFiles& attempt_files, const journal::ArchiveOrder& order);

}  // namespace stint::runner
