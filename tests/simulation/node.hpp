#pragma once

#include "engine/runner/files/attempt_files.hpp"
#include "tests/simulation/model.hpp"

namespace stint::simulation {

// What the real runner sees in one simulated Slurm job.
class Node : public runner::Machine {
 public:
  Node(World& world, Model& model, Node* of_pack = nullptr)
      : world_(world), model_(model), host_(world), of_pack_(of_pack) {}

  SimulatedHost& host() override { return host_; }
  Time now() override { return world_.timeline.now(); }
  void sleep(Time span) override { world_.timeline.sleep(span); }
  bool is_stopping() override { return runner_has_term || (of_pack_ != nullptr && of_pack_->runner_has_term); }
  void set_heartbeat(Time interval, std::function<bool()> beat) override;
  // The modelled jobs have neither links nor folders.
  void make_link(const std::string& /*text*/, const host::Path& /*path*/) override {}
  Strings glob_empty_folders(const host::Path& /*base*/, const std::string& /*pattern*/) override { return {}; }
  void remove_empty_folder(const host::Path& /*path*/) override {}
  std::optional<std::int64_t> birth_ns(const host::Path& /*path*/) override { return std::nullopt; }
  bool is_old_behind_link(const host::Path& /*base*/, const host::Path& /*path*/, std::int64_t /*since_ns*/) override {
    return false;
  }
  Strings hash_files(const std::vector<host::Path>& paths) override;
  std::string hash_start(const host::Path& path, std::int64_t bytes) override;
  std::optional<std::string> defect_of(const host::Path& path, const host::Path& like) override;
  std::set<std::string> files_being_written() override { return {}; }
  void write_private_file(const host::Path& path, std::string_view content) override {
    host_.write_file(path, content, host::Durability::cached);
  }
  void copy_whole(const host::Path& from, const host::Path& to) override;
  bool remove_tree(const host::Path& path) override;
  std::optional<host::Path> find_full(const std::vector<host::Path>& folders) override {
    return now() < world_.disk_full_until ? std::optional(folders.at(0)) : std::nullopt;
  }
  void append(const host::Path& /*log*/, const std::string& text) override { world_.trace(std::string(trim(text))); }
  transfer::ArchiveReport archive(const transfer::ArchiveRequest& request) override;
  runner::Exit run(const runner::Launch& launch) override;
  void kill_marked(const std::string& /*variable*/) override {}

  std::function<void()> on_script;
  bool is_in_script = false;
  bool script_has_term = false;
  bool runner_has_term = false;
  Time ranks_end = 0;  // Slurm shows the job as completing until then.

 private:
  void beat_later(Time interval, int generation);
  int script(const runner::AttemptFiles& attempt_files, bool resumes);
  std::optional<int> run_command(const runner::Launch& launch, const std::string& name);
  bool work_for(Time span);
  bool leave_ranks(const std::string& name);

  World& world_;
  Model& model_;
  SimulatedHost host_;
  Node* of_pack_;
  std::optional<Time> wall_at_;
  std::function<bool()> beat_;
  int heartbeat_generation_ = 0;
  bool has_remedy_ = false;
};

}  // namespace stint::simulation
