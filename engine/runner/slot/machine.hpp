#pragma once

#include <functional>
#include <memory>
#include <set>
#include <stdexcept>

#include "base/time.hpp"
#include "engine/journal/records.hpp"
#include "host/host.hpp"
#include "transfer/archive.hpp"

namespace stint::runner {

// Thrown out of slow work once the runner has been told to stop.
class Stopped : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "this attempt has been ended."; }
};

// The files that a section lists under SEAL.
struct Results {
  bool are_listed = false;
  std::set<std::string> paths;  // With links resolved.
  bool are_all_there = false;
};

// One command of an attempt, with everything that it starts.
struct Launch {
  Strings argv;
  Strings variables;
  host::Path work_dir;
  host::Path log;
  std::optional<Time> warn_at;
  Strings on_warning;  // A command that takes the place of USR1.
  std::optional<Time> last_call_at;
  Strings last_call;              // Started at `last_call_at`, beside the main command.
  std::optional<Time> wall_at;    // Only where no scheduler enforces it.
  std::function<bool()> is_over;  // If it returns true, that counts as the wall.
  std::string slurm_number;       // Of the job whose steps it may start.
  Time stall = 0;
  Time grace = 0;  // Silence counts only after it.
  // A value that changes for as long as the job is getting somewhere.
  std::function<std::string()> activity;
  // If set, processes that the command leaves behind are waited for while they may be at work.
  std::function<Results()> results;
};

struct Exit {
  enum class Cause { own, stopped, wall, stall };
  Cause cause = Cause::own;
  int status = 0;
  bool was_warned = false;
  bool ran_out_of_memory = false;   // The kernel has killed a process of its cgroup meanwhile.
  bool is_quiet = true;             // No process had to be killed, so no srun has left ranks behind.
  bool has_cancelled_step = false;  // It exited 0, though one of its steps got TERM from outside.
  // These are about the processes that it left behind.
  std::string failed_leftover;    // One has failed, and `status` is its own.
  std::string abandoned_result;   // One had it open, had long stopped writing, and was ended.
  std::set<std::string> helpers;  // The programs that were ended, as they did no work.
  Time helpers_wrote_until = 0;
  std::set<std::string> helpers_files;  // The real paths of what those had open.
};

// Hashes that several nodes have taken.
struct SpreadHashes {
  Strings hashes;
  std::map<std::string, std::int64_t> bytes_by_node;
};

// The node that a runner is on: its clock, files and processes. The runner's logic touches nothing else, so that a
// simulation can run it. Methods named as in host/ mean the same.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual host::Host& host() = 0;
  virtual Time now() = 0;
  virtual void sleep(Time span) = 0;
  // For how long Slurm has suspended this process so far.
  virtual Time time_suspended() { return 0; }
  // True after TERM, or once the heartbeat has returned false.
  virtual bool is_stopping() = 0;
  // Calls `beat` at every interval until it is replaced; an empty function ends it.
  virtual void set_heartbeat(Time interval, std::function<bool()> beat) = 0;

  // Whether its files are real ones, for which the preloaded library works.
  virtual bool can_track() { return false; }
  // For the folder of the library's logs. Both say whether they could.
  virtual bool make_log_folder(const host::Path& /*path*/) { return false; }
  virtual bool remove_log_folder(const host::Path& /*path*/) { return false; }
  virtual void make_link(const std::string& text, const host::Path& path) = 0;
  virtual Strings glob_empty_folders(const host::Path& base, const std::string& pattern) = 0;
  // It leaves one that is not empty.
  virtual void remove_empty_folder(const host::Path& path) = 0;
  virtual std::optional<std::int64_t> birth_ns(const host::Path& path) = 0;
  // Whether a link below `base` leads to the file's folder, and nothing has touched the file since that time.
  virtual bool is_old_behind_link(const host::Path& base, const host::Path& path, std::int64_t since_ns) = 0;
  // Also puts the files on disk. Throws Stopped.
  virtual Strings hash_files(const std::vector<host::Path>& paths) = 0;
  // The same on all nodes of the job. Nothing if that would gain too little, or has failed.
  virtual std::optional<SpreadHashes> hash_on_nodes(const std::vector<journal::FileRecord>& /*files*/) {
    return std::nullopt;
  }
  virtual std::string hash_start(const host::Path& path, std::int64_t bytes) = 0;
  // What shows that a file is not whole, if anything does. `like` is a sound one of its kind, or empty.
  virtual std::optional<std::string> defect_of(const host::Path& path, const host::Path& like) = 0;
  virtual std::set<std::string> files_being_written() = 0;
  virtual void write_private_file(const host::Path& path, std::string_view content) = 0;
  virtual void copy_whole(const host::Path& from, const host::Path& to) = 0;
  // False if there was none.
  virtual bool remove_tree(const host::Path& path) = 0;
  // The first whose disk or quota is full.
  virtual std::optional<host::Path> find_full(const std::vector<host::Path>& folders) = 0;
  // True if none is full for files that exist already. A machine that has no quicker way than find_full says false.
  virtual bool has_room_for_bytes(const std::vector<host::Path>& /*folders*/) { return false; }
  virtual void write_script(const host::Path& path, std::string_view text) {
    host().write_file(path, text, host::Durability::cached);
  }
  // For a script or a log that has been packed.
  virtual void discard(const host::Path& file) { host().remove_file(file); }
  virtual void append(const host::Path& log, const std::string& text) = 0;
  virtual transfer::ArchiveReport archive(const transfer::ArchiveRequest& request) {
    return transfer::archive(request);
  }

  // Returns only when nothing that the command started is left.
  virtual Exit run(const Launch& launch) = 0;
  // Kills this node's processes that have NAME=VALUE in their environment.
  virtual void kill_marked(const std::string& variable) = 0;
};

}  // namespace stint::runner
