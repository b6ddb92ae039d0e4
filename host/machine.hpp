#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "base/time.hpp"

// Facts about this machine and this process.
namespace stint::host {

Time now();
std::string host_name();
std::string user_name();
std::string random_hex(int digits);
// The cores that this process may run on.
int usable_cores();

// Every variable, as NAME=VALUE.
Strings environment();
// Empty if it is not set.
std::string environment_value(const char* name);
// From now on environment() and environment_value() give these variables. Commands inherit them, and are found by their
// PATH.
void replace_environment(Strings variables);
bool is_environment_replaced();
// What this process was started with.
Strings inherited_environment();

std::filesystem::path own_executable();
// Searches PATH, and then `more_folders`.
std::optional<std::filesystem::path> find_program(const std::string& name, const Strings& more_folders = {});

// A fresh folder that is removed, with its content, when this object goes.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace stint::host
