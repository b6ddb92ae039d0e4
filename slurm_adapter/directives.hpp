#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace stint::slurm {

// What one component of a job asks for. An empty field writes no line.
struct Component {
  std::string qos;
  std::string partition;
  std::string account;
  std::string tasks;
  std::string nodes;
  std::string tasks_per_node;
  std::string cpus_per_task;
  std::string memory;
  std::string memory_per_cpu;
  std::string reservation;
  std::string constraint;
  std::string gres;
  std::string distribution;
  bool exclusive = false;
  bool x11 = false;
  Strings own_lines;  // Whole lines, written last, so that they win.
  bool operator==(const Component&) const = default;
};

// Two or more components make a heterogeneous job.
struct Request {
  std::int64_t seconds = 0;
  std::vector<Component> components;
  std::int64_t least_seconds = 0;  // For --time-min.
};

// The #SBATCH lines, each with its newline. Throws if a value could start a line of its own.
std::string directives(const Request& request);
bool is_heterogeneous(const Request& request);
// What the user's own lines give to --exclude, or nothing.
std::string excluded_by(const Request& request);

}  // namespace stint::slurm
