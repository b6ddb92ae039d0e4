#pragma once

#include <string>
#include <vector>

#include "host/command.hpp"
#include "host/files.hpp"
#include "host/process.hpp"

namespace stint::sandbox {

struct DaemonStatus {
  std::string name;
  std::optional<pid_t> pid;
};

// A private, real Slurm on 127.0.0.1, run as the calling user out of one folder.
class Sandbox {
 public:
  explicit Sandbox(const host::Path& folder);
  static host::Path default_folder();

  // Returns once every node takes jobs. `settings` are slurm.conf lines.
  void up(const Strings& settings) const;
  // Cancels the jobs, and ends every process that came from the sandbox.
  void down() const;

  [[nodiscard]] std::vector<DaemonStatus> daemons() const;
  [[nodiscard]] bool is_up() const;
  // Shell lines that point Slurm's commands here.
  [[nodiscard]] std::string shell_environment() const;
  [[nodiscard]] const host::Path& folder() const { return folder_; }

 private:
  void claim_folder() const;
  void write_configuration(const Strings& settings) const;
  void install_resolver() const;
  void start_daemons() const;
  void start(const std::string& name, Strings argv) const;
  [[nodiscard]] host::Command command(Strings argv) const;
  [[nodiscard]] host::Path resolver() const { return folder_ / "bin" / "loopback.so"; }
  [[nodiscard]] std::string mark() const { return "STINT_SANDBOX_PROCESS=" + folder_.string(); }

  host::Path folder_;
};

}  // namespace stint::sandbox
