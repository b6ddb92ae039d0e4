#pragma once

#include <array>
#include <string>
#include <string_view>

#include "host/files.hpp"

namespace stint::sandbox {

inline constexpr std::array<std::string_view, 5> kNodes{"n1", "n2", "n3", "n4", "dtn1"};
// The daemons take the first ten. Each srun needs about five of the rest.
inline constexpr int kPortCount = 400;

struct Site {
  host::Path folder;
  std::string host;
  std::string user;
  int first_port = 0;
  std::string preload;  // The library that resolves the host's name to 127.0.0.1, where one is needed.
  Strings settings;     // slurm.conf lines that win over ours.
  bool has_pmix = true;
};

std::string slurm_conf(const Site& site);
// For a slurmd that prints this as its version.
std::string cgroup_conf(const Site& site, std::string_view version);
// The script whose output sets the environment of every task.
std::string task_prolog(const Site& site);

}  // namespace stint::sandbox
