#pragma once

#include <functional>
#include <mutex>
#include <string>

#include "host/command.hpp"
#include "host/machine.hpp"

namespace stint::transfer {

// Whether the errors of ssh tell of something that another try will not mend, such as a refused key.
bool is_lasting_refusal(std::string_view errors);
// Repeats a command a few times, with growing pauses, while `may_pass` holds of its result.
host::CommandResult with_retries(const std::function<host::CommandResult()>& run,
                                 const std::function<bool(const host::CommandResult&)>& may_pass);

// One login to a host through the ssh program, shared by all commands and streams.
class Ssh {
 public:
  Ssh(const std::string& host, const std::string& config, bool only_master);
  Ssh(const Ssh&) = delete;
  Ssh& operator=(const Ssh&) = delete;
  ~Ssh();

  [[nodiscard]] bool has_shell() const { return has_shell_; }
  [[nodiscard]] bool is_rrsync() const { return is_rrsync_; }
  // The output of a script for sh. It is run again if the link drops, so it must bear that. Throws if it fails.
  std::string run(const std::string& script, std::string_view purpose);
  // What makes rsync use this login.
  [[nodiscard]] Strings rsync_options() const;
  // A host with no shell may run only one rsync at a time, as rrsync does.
  std::unique_lock<std::mutex> take_turn();

 private:
  host::CommandResult run_script(const std::string& script);

  std::string host_;
  host::TemporaryFolder folder_;
  Strings ssh_;
  bool owns_master_ = false;
  bool has_shell_ = false;
  bool is_rrsync_ = false;
  bool is_chatty_ = false;
  std::mutex turn_;
};

}  // namespace stint::transfer
