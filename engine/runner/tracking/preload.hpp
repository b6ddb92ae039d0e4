#pragma once

#include "engine/runner/files/attempt_files.hpp"
#include "engine/runner/tracking/folders.hpp"

namespace stint::runner {

// The bytes of the library, which the runner carries.
std::string_view tracking_library();

// What makes an attempt's processes load the library.
struct Preload {
  Strings variables;
  std::string task_prolog;  // For a job whose srun may not pass the variables on.
};

// Writes the library where all nodes can load it, and makes the attempt's folder. Nothing if it cannot.
// `previous` is what the job before it in its lane has written.
std::optional<Preload> prepare_preload(AttemptFiles& attempt_files, const CampaignFolders& folders,
                                       const journal::Writes& previous, std::int64_t halt_after);

// The files of the previous job whose reading is recorded. One that is overwritten unread is not needed for a rerun.
std::span<const std::string> watched_files(const journal::Writes& previous);

}  // namespace stint::runner
