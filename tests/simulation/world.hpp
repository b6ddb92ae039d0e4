#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "host/host.hpp"
#include "tests/simulation/nfs_client.hpp"
#include "tests/simulation/timeline.hpp"

namespace stint::simulation {

enum class Fault {
  daemon_killed,
  database_lost,
  disk_full,
  slurm_away,
  sbatch_times_out,
  sbatch_lands_late,
  sbatch_makes_twins,
  queue_full,
  squeue_empty,
  early_wall,
  scancel,
  node_dies,
  node_cut_off,
  runner_killed,
  script_fails,
  script_hangs,
  ranks_linger,
  output_truncated,
  restart_rots,
  user_holds,
  user_cancels,
  user_reruns,
  user_stops,
  user_reloads,
  user_skips,
  scratch_purge,
  unsynced_writes_lost,
  stale_listing,
  lease_taken,
  nfs_caches
};
inline constexpr std::string_view kFaultNames[] = {"daemon_killed",      "database_lost",    "disk_full",
                                                   "slurm_away",         "sbatch_times_out", "sbatch_lands_late",
                                                   "sbatch_makes_twins", "queue_full",       "squeue_empty",
                                                   "early_wall",         "scancel",          "node_dies",
                                                   "node_cut_off",       "runner_killed",    "script_fails",
                                                   "script_hangs",       "ranks_linger",     "output_truncated",
                                                   "restart_rots",       "user_holds",       "user_cancels",
                                                   "user_reruns",        "user_stops",       "user_reloads",
                                                   "user_skips",         "scratch_purge",    "unsynced_writes_lost",
                                                   "stale_listing",      "lease_taken",      "nfs_caches"};

// A safeguard to take away, to show that the invariants notice.
enum class Broken { nothing, claim, guard, token, renewal, fence };

// What all parts of one simulated run share: the clock, the file system, the faults and the verdict.
class World {
 public:
  World(std::uint64_t seed, Broken broken_part, bool is_traced);
  // For a scripted story.
  void force(Fault fault) { forced_.insert(fault); }  // At the next chance.
  void forbid_faults() { allowed_.clear(); }

  // Whether a fault happens now. Each seed allows some kinds, and only a few of each, so that budgets suffice.
  bool strikes(Fault fault, std::int64_t one_in);
  [[nodiscard]] bool allows(Fault fault) const { return allowed_.contains(fault); }
  [[nodiscard]] bool has_had(Fault fault) const { return faults.contains(fault); }
  void violate(const std::string& what);
  void trace(const std::string& what) const;

  struct File {
    std::string content;
    std::int64_t modified_ns = 0;
    bool is_synced = true;
    char lost_byte = 0;  // What its first byte was before it rotted.
  };
  void write(const std::string& path, std::string content, bool is_synced = true);
  // The file server crashes: each file that was written lately and not synced is empty, or gone.
  void lose_unsynced_writes();
  [[nodiscard]] const File* find(const std::string& path) const;
  // Lets the other processes run, as they may during any system call.
  void pause();
  // Processes are dealt out to a few nodes, so that one meets what another has left in the cache.
  NfsCache& next_node() { return nodes_.at(processes_++ % nodes_.size()); }

  Timeline timeline;
  const Broken broken;
  std::map<std::string, File> files;
  Time disk_full_until = 0;
  std::map<Fault, int> faults;
  std::string violation;
  std::function<host::CommandResult(const host::Command&)> slurm;
  // Both are called in the process that writes or removes, which may sleep in the first.
  std::function<void(const std::string& path, std::string_view content)> before_write;
  std::function<void(const std::string& path)> before_removal;
  std::function<void(const std::string& path, std::string_view content)> on_link;
  std::function<void(const std::string& path, std::string_view content)> on_append;
  std::set<std::string> unwritable;  // Folders.

 private:
  bool is_traced_;
  std::map<Fault, int> allowed_;
  std::set<Fault> forced_;
  std::int64_t versions_ = 0;
  std::array<NfsCache, 3> nodes_;
  std::size_t processes_ = 0;
};

class SimulatedHost : public host::Host {
 public:
  explicit SimulatedHost(World& world) : world_(world), client_(world) {}
  host::CommandResult run_command(const host::Command& command) override;
  std::string start_command(const host::Command& /*command*/, const host::Path& /*log*/) override {
    throw std::logic_error("only Slurm is simulated");
  }
  std::optional<bool> is_alive(const std::string& /*process*/, const std::string& /*argument*/) override {
    return std::nullopt;
  }
  std::optional<std::string> read_file(const host::Path& path) override;
  // As a user's script reads, with no renewal.
  std::optional<std::string> read_plainly(const host::Path& path);
  void write_file(const host::Path& path, std::string_view content, host::Durability durability) override;
  bool create_file(const host::Path& path, std::string_view content) override;
  std::int64_t append_file(const host::Path& path, std::string_view content, host::Durability durability) override;
  void make_folder(const host::Path& /*path*/) override {}
  Strings list_folder(const host::Path& path) override;
  void remove_file(const host::Path& path) override;
  host::Path move_aside(const host::Path& from, const host::Path& to) override;
  std::string random_hex(int digits) override;
  std::optional<host::FileStamp> stamp_of(const host::Path& path) override;
  std::string link_of(const host::Path& /*path*/) override { return {}; }
  Strings glob_files(const host::Path& base, const std::string& pattern) override {
    return stamp_of(base / pattern) ? Strings{pattern} : Strings{};
  }
  std::string read_tail(const host::Path& path, int lines) override {
    return last_lines(content_of(path).value_or(""), lines);
  }

  bool is_worker = false;  // Of a pool.

 private:
  std::optional<std::string> content_of(const host::Path& path);
  void note_own_change(const host::Path& path);

  World& world_;
  NfsClient client_;
  std::map<std::string, std::pair<Time, Strings>> listings_;  // As an NFS client keeps them, with their times.
  Time is_stale_until_ = 0;
};

}  // namespace stint::simulation
