#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "host/descriptor.hpp"

namespace stint::host {

// A program and its arguments. No shell reads them.
struct Command {
  Strings argv;
  std::string input;
  // Inherited variables are left out if NAME=VALUE starts with one of `drop` and with none of `keep`.
  Strings drop;
  Strings keep;
  Strings set;  // NAME=VALUE
  std::optional<std::chrono::milliseconds> deadline = std::chrono::seconds(60);
  bool gives_way = false;  // is_time_to_give_way may end it before its deadline.
};
// If set, it is polled with the time so far while a `gives_way` command runs. True kills the command.
inline std::function<bool(std::chrono::milliseconds)> is_time_to_give_way;

struct CommandResult {
  int status = 0;  // As a shell gives it: 128 + N for signal N, and 127 if it could not start.
  bool timed_out = false;
  std::string out;
  std::string err;
  bool gave_way = false;
  [[nodiscard]] bool ok() const { return status == 0 && !timed_out; }
};

// Waits for the command. It has a process group of its own, so a Ctrl-C at the terminal does not cut it short.
CommandResult run_command(const Command& command);

// Waits, with no deadline, for a command in this process group: it may ask at the terminal, and a signal to the group
// ends it too. Its output goes to `on_output` as it comes. Only the start of its errors is kept.
CommandResult stream_command(const Command& command, const std::function<void(std::string_view)>& on_output);

enum class Session { same, own };

// Starts the command with no input and its output appended to `log`, or else to ours. The caller reaps it.
pid_t start_command(const Command& command, const std::filesystem::path& log, Session session);

// A command whose input and output are one socket. It is killed, with its process group, when this object goes.
class ConnectedCommand {
 public:
  explicit ConnectedCommand(const Command& command);
  ConnectedCommand(const ConnectedCommand&) = delete;
  ConnectedCommand& operator=(const ConnectedCommand&) = delete;
  ~ConnectedCommand();

  [[nodiscard]] int socket() const { return socket_.get(); }
  // What it has written to its errors since the last call.
  std::string errors();

 private:
  pid_t child_ = -1;
  Descriptor socket_;
  Descriptor errors_;
};

// The status of a child that has ended, or nothing while it runs.
std::optional<int> reap(pid_t child);
// A status from waitpid, as a shell gives it.
int shell_status(int wait_status);

}  // namespace stint::host
