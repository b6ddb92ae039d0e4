#pragma once

#include "base/error.hpp"
#include "base/json.hpp"
#include "host/host.hpp"

// A Host at the other end of a stream. Each call is a line of JSON, and the answers come in the same order.
namespace stint::host {

// The link is down. What was sent before may or may not have been done.
class Unreachable : public Failure {
 public:
  using Failure::Failure;
};

std::string frame(Json message);

// Finds the messages in a stream. Start-up files may print anything between them.
class Frames {
 public:
  void add(std::string_view bytes) { buffer_.erase(0, std::exchange(start_, 0)).append(bytes); }
  std::optional<Json> next();

  std::string chatter;  // The last of the other lines.

 private:
  std::string buffer_;
  std::size_t start_ = 0;
};

// Carries out a call that a RemoteHost has sent.
Json serve_call(Host& host, const Json& call);

Json call_to_run(const std::vector<Command>& commands);
std::vector<CommandResult> results_in(const Json& answer);

// Calls that return nothing do not wait. If one fails, no later one is carried out.
class RemoteHost : public Host {
 public:
  CommandResult run_command(const Command& command) override { return run_commands({command}).at(0); }
  std::vector<CommandResult> run_commands(const std::vector<Command>& commands) override;
  std::vector<std::int64_t> count_files(const Strings& absolute_patterns) override;
  std::string start_command(const Command& command, const Path& log) override;
  std::optional<bool> is_alive(const std::string& process, const std::string& argument) override;
  std::optional<std::string> read_file(const Path& path) override;
  void write_file(const Path& path, std::string_view content, Durability durability) override;
  bool create_file(const Path& path, std::string_view content) override;
  void make_folder(const Path& path) override;
  Strings list_folder(const Path& path) override;
  void remove_file(const Path& path) override;
  Path move_aside(const Path& from, const Path& to) override;
  std::string random_hex(int digits) override { return host::random_hex(digits); }
  std::optional<FileStamp> stamp_of(const Path& path) override;
  std::string link_of(const Path& path) override;
  Strings glob_files(const Path& base, const std::string& pattern) override;
  std::string read_tail(const Path& path, int lines) override;

 protected:
  // Both throw Unreachable.
  virtual void send(Json call) = 0;
  virtual Json ask(Json call) = 0;
};

}  // namespace stint::host
