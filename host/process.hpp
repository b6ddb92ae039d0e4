#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "support/text.hpp"

// The processes of this machine, as /proc shows them.
namespace stint::host {

// A process id, with the start time that tells the process from a later one with the same id.
struct Process {
  pid_t pid = 0;
  std::int64_t start_ticks = 0;
  bool operator==(const Process&) const = default;
};

// Empty if there is none, or only a zombie.
std::optional<Process> live_process(pid_t pid);
bool is_alive(const Process& process);
// Does nothing if the process has ended.
void send_signal(const Process& process, int signal);

std::vector<Process> descendants_of(pid_t ancestor);
std::vector<Process> children_of(pid_t parent);

// Whether a signal would be handled, where it would otherwise end the process.
bool handles_signal(pid_t pid, int signal);
// The processes that were started with NAME=VALUE in their environment, but not this one.
std::vector<Process> processes_marked(const std::string& variable);

// Empty for a process that has ended or may not be read.
Strings arguments_of(pid_t pid);

}  // namespace stint::host
