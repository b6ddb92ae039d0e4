#pragma once

#include <map>
#include <optional>

#include "engine/runner/slot/campaign_host.hpp"
#include "engine/runner/slot/machine.hpp"
#include "host/ticker.hpp"

namespace stint::runner {

class LocalMachine : public Machine {
 public:
  CampaignHost& host() override { return host_; }
  Time now() override;
  void sleep(Time span) override;
  Time time_suspended() override;
  bool is_stopping() override;
  void set_heartbeat(Time interval, std::function<bool()> beat) override;

  bool can_track() override { return true; }
  bool make_log_folder(const host::Path& path) override;
  bool remove_log_folder(const host::Path& path) override;
  void make_link(const std::string& text, const host::Path& path) override { host::make_link(text, path); }
  Strings glob_empty_folders(const host::Path& base, const std::string& pattern) override {
    return host::glob_empty_folders(base, pattern);
  }
  void remove_empty_folder(const host::Path& path) override;
  std::optional<std::int64_t> birth_ns(const host::Path& path) override { return host::birth_ns(path); }
  bool is_old_behind_link(const host::Path& base, const host::Path& path, std::int64_t since_ns) override;
  Strings hash_files(const std::vector<host::Path>& paths) override;
  std::optional<SpreadHashes> hash_on_nodes(const std::vector<journal::FileRecord>& files) override;
  std::string hash_start(const host::Path& path, std::int64_t bytes) override;
  std::optional<std::string> defect_of(const host::Path& path, const host::Path& like) override;
  std::set<std::string> files_being_written() override;
  void write_private_file(const host::Path& path, std::string_view content) override {
    host::write_private_file(path, content);
  }
  void copy_whole(const host::Path& from, const host::Path& to) override { host::copy_whole(from, to); }
  bool remove_tree(const host::Path& path) override { return std::filesystem::remove_all(path) > 0; }
  std::optional<host::Path> find_full(const std::vector<host::Path>& folders) override;
  void append(const host::Path& log, const std::string& text) override;

  Exit run(const Launch& launch) override;
  void kill_marked(const std::string& variable) override;

  // Lets it hash on so many nodes, with this program.
  void spread_over(int nodes, host::Path runner) { std::tie(nodes_, runner_) = std::pair(nodes, std::move(runner)); }

 protected:
  static constexpr std::size_t kProbeBytes = std::size_t{1} << 20U;
  static bool takes_file(const host::Path& folder, std::size_t bytes);

 private:
  int nodes_ = 1;
  host::Path runner_;
  CampaignHost host_;
  std::optional<host::Ticker> heartbeat_;
  std::map<host::Path, bool> is_linked_folder_;
};

}  // namespace stint::runner
