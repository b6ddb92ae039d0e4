#include "host/process.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "host/files.hpp"

namespace stint::host {
namespace {

struct Entry {
  Process process;
  pid_t parent;
};

std::string read_proc(pid_t pid, std::string_view file) {
  try {
    return read_file(fmt::format("/proc/{}/{}", pid, file)).value_or("");
  } catch (const Failure&) {
    return {};  // It ended meanwhile, or is another user's.
  }
}

Strings list_proc(pid_t pid, std::string_view folder) {
  try {
    return list_folder(fmt::format("/proc/{}/{}", pid, folder));
  } catch (const Failure&) {
    return {};
  }
}

constexpr std::size_t kParent = 1;
constexpr std::size_t kFirstCpuTime = 11;
constexpr std::size_t kThreads = 17;
constexpr std::size_t kStartTime = 19;

// Fields are counted from the state, which follows the name; the name may itself hold blanks and brackets.
Strings stat_of(pid_t pid) {
  const auto text = read_proc(pid, "stat");
  return words(std::string_view(text).substr(text.rfind(')') + 1));
}

Time time_in(const Strings& fields, std::size_t at) {
  return at < fields.size() ? parse_integer(fields[at]).value_or(0) * kSecond / ::sysconf(_SC_CLK_TCK) : 0;
}

std::optional<Entry> entry_of(pid_t pid) {
  const auto fields = stat_of(pid);
  if (fields.size() <= kStartTime || fields[0] == "X") return std::nullopt;
  // A process whose first thread has ended shows as a zombie, and its other threads run on.
  if (fields[0] == "Z" && parse_integer(fields[kThreads]) <= 1) return std::nullopt;
  return Entry{{pid, parse_integer(fields[kStartTime]).value_or(0)},
               static_cast<pid_t>(parse_integer(fields[kParent]).value_or(0))};
}

std::vector<Entry> all_entries() {
  std::vector<Entry> entries;
  for (const auto& name : list_folder("/proc")) {
    const auto pid = parse_integer(name);
    if (const auto entry = pid ? entry_of(static_cast<pid_t>(*pid)) : std::nullopt) entries.push_back(*entry);
  }
  return entries;
}

Strings nul_separated(pid_t pid, std::string_view file) {
  auto items = split(read_proc(pid, file), '\0');
  items.pop_back();
  return items;
}

}  // namespace

std::optional<Process> live_process(pid_t pid) {
  const auto entry = entry_of(pid);
  if (!entry) return std::nullopt;
  return entry->process;
}

bool is_alive(const Process& process) { return live_process(process.pid) == process; }

void send_signal(const Process& process, int signal) {
  if (is_alive(process)) ::kill(process.pid, signal);
}

std::vector<Process> children_of(pid_t parent) {
  std::vector<Process> children;
  for (const auto& entry : all_entries()) {
    if (entry.parent == parent) children.push_back(entry.process);
  }
  return children;
}

std::vector<Process> processes_marked(const std::string& variable) {
  std::vector<Process> marked;
  for (const auto& entry : all_entries()) {
    const auto variables = nul_separated(entry.process.pid, "environ");
    if (entry.process.pid != ::getpid() && std::ranges::find(variables, variable) != variables.end())
      marked.push_back(entry.process);
  }
  return marked;
}

bool handles_signal(pid_t pid, int signal) {
  // srun, for one, blocks the signals that it forwards, and waits for them on a thread.
  return std::ranges::any_of(words(read_proc(pid, "status"), "\n"), [&](const std::string& line) {
    if (!line.starts_with("SigCgt:") && !line.starts_with("SigBlk:")) return false;
    return ((std::strtoull(line.c_str() + line.find(':') + 1, nullptr, 16) >> (signal - 1)) & 1U) != 0;
  });
}

std::vector<Process> descendants_of(pid_t ancestor) {
  std::multimap<pid_t, Process> children;
  for (const auto& entry : all_entries()) children.emplace(entry.parent, entry.process);
  std::vector<Process> found;
  const auto adopt_children_of = [&](pid_t parent) {
    while (auto child = children.extract(parent)) found.push_back(child.mapped());
  };
  adopt_children_of(ancestor);
  for (std::size_t next = 0; next < found.size();) adopt_children_of(found[next++].pid);
  return found;
}

Strings files_written_by(pid_t pid) {
  Strings files;
  for (const auto& number : list_proc(pid, "fd")) {
    // The link's own mode says how the file was opened.
    const auto link = fmt::format("/proc/{}/fd/{}", pid, number);
    struct stat status {};
    if (::lstat(link.c_str(), &status) != 0 || (status.st_mode & S_IWUSR) == 0) continue;
    if (auto path = link_of(link); path.starts_with('/')) files.push_back(std::move(path));
  }
  return files;
}

std::set<std::string> files_being_written() {
  std::set<std::string> files;
  for (const auto& name : list_folder("/proc")) {
    if (const auto pid = parse_integer(name))
      std::ranges::move(files_written_by(static_cast<pid_t>(*pid)), std::inserter(files, files.end()));
  }
  return files;
}

std::vector<pid_t> descendants_running(pid_t ancestor, std::string_view program) {
  std::vector<pid_t> found;
  for (const auto& thread : list_proc(ancestor, "task")) {
    for (const auto& word : words(read_proc(ancestor, "task/" + thread + "/children"))) {
      const auto child = static_cast<pid_t>(parse_integer(word).value_or(0));
      std::ranges::copy(program_of(child) == program ? std::vector{child} : descendants_running(child, program),
                        std::back_inserter(found));
    }
  }
  return found;
}

Usage usage_of(pid_t pid) {
  Usage usage;
  const auto fields = stat_of(pid);
  for (std::size_t at = kFirstCpuTime; at < kFirstCpuTime + 4; ++at) usage.cpu += time_in(fields, at);
  const auto counts = words(read_proc(pid, "io"));
  if (counts.size() > 3) usage.bytes_written = parse_integer(counts[3]).value_or(0);
  return usage;
}

Time age_of(pid_t pid) {
  timespec since_boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &since_boot);
  return since_boot.tv_sec * kSecond + since_boot.tv_nsec / 1'000'000 - time_in(stat_of(pid), kStartTime);
}

std::string program_of(pid_t pid) { return std::string(trim(read_proc(pid, "comm"))); }

std::string target_of(pid_t pid, int descriptor) {
  std::error_code gone;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, descriptor), gone);
}

Strings arguments_of(pid_t pid) { return nul_separated(pid, "cmdline"); }

std::int64_t memory_kills() {
  static const auto files = [] {
    Strings found;
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
      const auto fields = split(line, ':');
      // A cgroup that is not Slurm's is shared with others.
      if (fields.size() != 3 || !(fields[1].empty() || fields[1] == "memory") || !contains(fields[2], "/step_"))
        continue;
      found.push_back(fields[1].empty() ? "/sys/fs/cgroup" + fields[2] + "/memory.events"
                                        : "/sys/fs/cgroup/memory" + fields[2] + "/memory.oom_control");
    }
    return found;
  }();
  std::int64_t kills = 0;
  for (const auto& file : files) {
    std::ifstream counts(file);
    std::string name;
    for (std::int64_t count = 0; counts >> name >> count;) kills += name == "oom_kill" ? count : 0;
  }
  return kills;
}

}  // namespace stint::host
