#pragma once

#include "engine/journal/layout.hpp"
#include "engine/report/status.hpp"

namespace stint::report {

// Where a crate goes. It is handed over in pieces, since that of a large campaign would not fit in memory.
struct CrateSink {
  // The next piece of ro-crate-metadata.json.
  std::function<void(std::string_view text)> write;
  // A file that belongs in the crate, by its path there, which is also its path in the run directory.
  std::function<void(const std::filesystem::path& name, std::string_view content)> add_file;
};

// Describes the campaign as a Workflow Run RO-Crate, from its records. It opens none of the jobs' data files.
void write_crate(store::Store& store, const journal::Layout& layout, const Status& status, const CrateSink& sink);

}  // namespace stint::report
