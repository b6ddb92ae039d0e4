#pragma once

#include "host/files.hpp"

// The checks of `stint doctor`.
namespace stint::cli {

struct Finding {
  enum class Level { ok, note, problem };
  Level level;
  std::string topic;
  std::string text;
  std::string remedy;
};
using Findings = std::vector<Finding>;

void check_slurm(Findings& found);
// Submits one job of a minute, and waits for it. `folder` is a scratch one of the caller's.
void check_compute_node(const host::Path& folder, const std::string& partition, const std::string& account,
                        Findings& found);
void check_file_system(const host::Path& folder, Findings& found);
void check_login_node(Findings& found);

}  // namespace stint::cli
