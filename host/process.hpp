#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/text.hpp"
#include "base/time.hpp"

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

// The files that a process has open for writing, by their real paths.
Strings files_written_by(pid_t pid);
// The same for every process that this user may look at.
std::set<std::string> files_being_written();
// The topmost descendants that run this program. Unlike descendants_of, it reads nothing of unrelated processes.
std::vector<pid_t> descendants_running(pid_t ancestor, std::string_view program);

// What a process and the children that it has reaped have done so far.
struct Usage {
  Time cpu = 0;
  std::int64_t bytes_written = 0;
};
Usage usage_of(pid_t pid);
// These two also know a zombie.
Time age_of(pid_t pid);
std::string program_of(pid_t pid);
// A path, or a word such as "pipe:[123]".
std::string target_of(pid_t pid, int descriptor);

// How many processes of this one's cgroup the kernel has killed for their memory.
std::int64_t memory_kills();

// Empty for a process that has ended or may not be read.
Strings arguments_of(pid_t pid);

}  // namespace stint::host
