#pragma once

#include <set>

#include "host/command.hpp"
#include "host/files.hpp"
#include "host/glob.hpp"
#include "host/machine.hpp"

namespace stint::host {

struct FileText {
  Path path;
  std::string content;
};

// A machine that runs Slurm's commands and holds a campaign's records.
// Each method means what the function of the same name in this folder does.
class Host {
 public:
  virtual ~Host() = default;
  virtual CommandResult run_command(const Command& command) = 0;
  // One after another, up to and including the first that fails. Over a link it takes one round trip.
  virtual std::vector<CommandResult> run_commands(const std::vector<Command>& commands);
  // How many regular files each pattern matches. Over a link it takes one round trip.
  virtual std::vector<std::int64_t> count_files(const Strings& absolute_patterns);
  // In a session of its own. Returns "HOST:PID".
  virtual std::string start_command(const Command& command, const Path& log) = 0;
  // Whether that process lives, and has this argument. Nothing if it is on another machine.
  virtual std::optional<bool> is_alive(const std::string& process, const std::string& argument) = 0;
  // Collects the commands that it has started and that have ended. True if one of them was killed.
  virtual bool reap_commands() { return false; }
  [[nodiscard]] virtual bool has_commands() const { return false; }
  virtual std::optional<std::string> read_file(const Path& path) = 0;
  virtual void write_file(const Path& path, std::string_view content, Durability durability) = 0;
  virtual bool create_file(const Path& path, std::string_view content) = 0;
  // In any order. The answer is 0 for each that was there already.
  virtual std::vector<char> create_files(const std::vector<FileText>& files);
  // Unless a host knows better, these five go by whole files.
  virtual std::int64_t append_file(const Path& path, std::string_view content, Durability durability);
  virtual std::string read_part(const Path& path, std::int64_t from, std::int64_t most_bytes);
  virtual std::vector<std::int64_t> join_files(const std::vector<Path>& parts, const Path& to);
  virtual void replace_file(const Path& from, const Path& to);
  virtual void remove_empty_folder(const Path& /*path*/) {}
  virtual void make_folder(const Path& path) = 0;
  virtual Strings list_folder(const Path& path) = 0;
  virtual void remove_file(const Path& path) = 0;
  virtual Path move_aside(const Path& from, const Path& to) = 0;
  virtual std::string random_hex(int digits) = 0;
  virtual std::optional<FileStamp> stamp_of(const Path& path) = 0;
  virtual std::string link_of(const Path& path) = 0;
  // stamp_of and link_of in one call.
  virtual std::pair<std::optional<FileStamp>, std::string> stamp_and_link_of(const Path& path) {
    return {stamp_of(path), link_of(path)};
  }
  virtual Strings glob_files(const Path& base, const std::string& pattern) = 0;
  virtual std::string read_tail(const Path& path, int lines) = 0;
};

// The links to folders that lead to the file, other than those that lead to `base` too.
std::set<Path> links_above(Host& host, const Path& file, const Path& base);

class LocalHost : public Host {
 public:
  CommandResult run_command(const Command& command) override { return host::run_command(command); }
  std::string start_command(const Command& command, const Path& log) override;
  std::optional<bool> is_alive(const std::string& process, const std::string& argument) override;
  bool reap_commands() override;
  [[nodiscard]] bool has_commands() const override { return !children_.empty(); }
  std::optional<std::string> read_file(const Path& path) override { return host::read_file(path); }
  void write_file(const Path& path, std::string_view content, Durability durability) override {
    host::write_file(path, content, durability);
  }
  bool create_file(const Path& path, std::string_view content) override { return host::create_file(path, content); }
  std::string read_part(const Path& path, std::int64_t from, std::int64_t most_bytes) override {
    return host::read_part(path, from, most_bytes);
  }
  std::vector<std::int64_t> join_files(const std::vector<Path>& parts, const Path& to) override {
    return host::join_files(parts, to);
  }
  std::int64_t append_file(const Path& path, std::string_view content, Durability durability) override {
    return host::append_file(path, content, durability);
  }
  void replace_file(const Path& from, const Path& to) override { host::replace_file(from, to); }
  void remove_empty_folder(const Path& path) override { host::remove_empty_folder(path); }
  void make_folder(const Path& path) override { host::make_folder(path); }
  Strings list_folder(const Path& path) override { return host::list_folder(path); }
  void remove_file(const Path& path) override { host::remove_file(path); }
  Path move_aside(const Path& from, const Path& to) override { return host::move_aside(from, to); }
  std::string random_hex(int digits) override { return host::random_hex(digits); }
  std::optional<FileStamp> stamp_of(const Path& path) override { return host::stamp_of(path); }
  std::string link_of(const Path& path) override { return host::link_of(path); }
  std::pair<std::optional<FileStamp>, std::string> stamp_and_link_of(const Path& path) override {
    return host::stamp_and_link_of(path);
  }
  Strings glob_files(const Path& base, const std::string& pattern) override { return host::glob_files(base, pattern); }
  std::string read_tail(const Path& path, int lines) override { return host::read_tail(path, lines); }

 private:
  std::vector<pid_t> children_;
};

}  // namespace stint::host
