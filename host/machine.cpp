#include "host/machine.hpp"

#include <pwd.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <random>
#include <utility>

#include "host/descriptor.hpp"

namespace stint::host {

namespace fs = std::filesystem;

namespace {

// setenv would not do: other threads may be reading.
std::mutex replacing;
std::optional<Strings> replacement;

}  // namespace

Time now() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::string host_name() {
  utsname names{};
  ::uname(&names);
  return names.nodename;
}

std::string user_name() {
  const passwd* entry = ::getpwuid(::getuid());
  return entry != nullptr ? entry->pw_name : std::to_string(::getuid());
}

std::string random_hex(int digits) {
  thread_local std::mt19937_64 generator;  // NOLINT(cert-msc32-c,cert-msc51-cpp): it is seeded below.
  thread_local pid_t seeded_in = 0;
  // A forked worker would otherwise draw the same names as its siblings.
  if (const pid_t own = ::getpid(); std::exchange(seeded_in, own) != own) {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    generator.seed(seed);
  }
  std::string text;
  for (int i = 0; i < digits; ++i) text += "0123456789abcdef"[generator() % 16];
  return text;
}

int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Strings inherited_environment() {
  Strings variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  return variables;
}

void replace_environment(Strings variables) {
  const std::scoped_lock lock(replacing);
  replacement = std::move(variables);
}

Strings environment() {
  const std::scoped_lock lock(replacing);
  return replacement ? *replacement : inherited_environment();
}

std::string environment_value(const char* name) {
  const std::scoped_lock lock(replacing);
  if (const char* own = std::getenv(name); !replacement) return own != nullptr ? own : "";
  const auto start = std::string(name) + '=';
  const auto found =
      std::ranges::find_if(*replacement, [&](const std::string& each) { return each.starts_with(start); });
  return found != replacement->end() ? found->substr(start.size()) : "";
}

bool is_environment_replaced() {
  const std::scoped_lock lock(replacing);
  return replacement.has_value();
}

fs::path own_executable() { return fs::read_symlink("/proc/self/exe"); }

std::optional<fs::path> find_program(const std::string& name, const Strings& more_folders) {
  auto folders = words(environment_value("PATH"), ":");
  folders.insert(folders.end(), more_folders.begin(), more_folders.end());
  for (const auto& folder : folders) {
    const auto candidate = fs::path(folder) / name;
    if (::access(candidate.c_str(), X_OK) == 0 && !fs::is_directory(candidate)) return fs::absolute(candidate);
  }
  return std::nullopt;
}

TemporaryFolder::TemporaryFolder() {
  auto name = (fs::temp_directory_path() / "stint-XXXXXX").string();
  if (::mkdtemp(name.data()) == nullptr) throw_errno("make the folder", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace stint::host
