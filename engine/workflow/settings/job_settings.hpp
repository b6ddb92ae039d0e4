#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/workflow/settings/file_settings.hpp"
#include "engine/workflow/templates/scope.hpp"
#include "spec/backoff.hpp"
#include "spec/login.hpp"
#include "spec/via.hpp"

// A job's keys other than its resources and its script.
namespace stint::workflow {

// Most Slurm jobs queued or running, and most queued. Nothing means no limit.
struct JobLimits {
  std::optional<int> total;
  std::optional<int> waiting;
};

struct Platform {
  std::string name;
  bool is_slurm = false;  // Otherwise its jobs are plain processes.
  JobLimits limits;
  Login login;          // It has no hosts for this machine.
  std::string cluster;  // For --clusters.
};

Platform read_platform(Scope& scope);
JobLimits read_section_limits(Scope& scope);
// How many of the section's jobs may run at once, while the others wait in Slurm's queue.
std::optional<int> read_concurrency(Scope& scope);

struct Archive {
  std::filesystem::path from;
  std::filesystem::path to;
  bool purge = false;
  std::string bandwidth;
  Strings exclude;
  std::vector<std::size_t> sealed;  // Sections. If there are any, only their sealed files are taken.
  bool purges_restarts = false;
  int streams = 0;
  std::int64_t bundle_bytes = 0;
  std::string mounted;
  std::string ssh_config;
  bool only_master = false;
  std::optional<std::size_t> staged;  // The section whose STAGE it is.
  bool is_pull = false;
  Via via;
};

struct JobFiles {
  std::filesystem::path root_dir;
  std::filesystem::path work_dir;
  std::filesystem::path log_dir;
  std::filesystem::path aside_dir;  // For quarantine and kept copies; on the same file system as the work.
  FileRules rules;
  int keep = 2;
  bool reads = true;  // It may read its ancestors' files.
  std::optional<Retention> retention;
  std::optional<Archive> archive;
};

JobFiles read_job_files(Scope& scope);

struct Recovery {
  int retrials = 0;
  int delay_seconds = 0;
  Backoff backoff = Backoff::fixed;
  int timeouts = 3;
  double wallclock_growth = 1;
  std::int64_t stall_seconds = 0;
  std::int64_t grace_seconds = 0;
  std::int64_t warn_seconds = 0;
  bool skippable = false;
};

Recovery read_recovery(Scope& scope);

// The keys under CONFIG that steer the daemon.
struct Config {
  int lookahead = 2;
  int poll_seconds = 60;
  int heartbeat_seconds = 10;
  int max_redo = 5;
  int min_array = 4;  // 0 for no arrays.
  std::optional<double> budget_core_hours;
  std::optional<std::int64_t> disk_budget;
};

Config read_config(const Node& tree, Diagnostics& diagnostics);

// ARCHIVE.BWLIMIT as it is written, or nothing.
std::string read_bandwidth(Scope& scope);

}  // namespace stint::workflow
