#pragma once

#include "host/files.hpp"

// The checks of `stint doctor`. They are the runner's, so that they also work on a remote platform.
namespace stint::doctor {

struct Finding {
  enum class Level { ok, note, problem };
  Level level;
  std::string topic;
  std::string text;
  std::string remedy;
};
using Findings = std::vector<Finding>;

// As a JSON array, and back.
std::string text_of(const Findings& found);
Findings findings_in(const std::string& text);
inline constexpr std::string_view kLevelNames[] = {"ok", "note", "problem"};

struct Visit {
  host::Path folder;
  bool submits = false;
  std::string partition;
  std::string account;
  std::string cluster;

  [[nodiscard]] std::string text() const;
};
// Takes a Visit's text, and gives that of the findings.
std::string examine_call(const std::string& visit);
// The part that runs in the test job. It leaves its findings in the folder.
void examine_nodes(const host::Path& folder);

void check_slurm(const std::string& cluster, Findings& found);
// Submits one job of a minute, and waits for it. `folder` is a scratch one of the caller's.
void check_compute_nodes(const host::Path& folder, const Visit& visit, Findings& found);
void check_file_system(const host::Path& folder, Findings& found);
void check_login_node(Findings& found);

}  // namespace stint::doctor
