#pragma once

#include "engine/graph/graph.hpp"
#include "engine/journal/journal.hpp"
#include "tests/simulation/design.hpp"
#include "tests/simulation/world.hpp"

namespace stint::simulation {

inline constexpr const char* kSecondCopy = "/home";

// What the workflow's scripts do, and what must hold of them. Each file that a job writes is a function of the files
// that it reads, and of its version, which the user raises before a rerun.
class Model {
 public:
  Model(World& world, Design of);

  [[nodiscard]] int revision() const;
  void learn(const graph::Graph& graph);

  struct Job {
    std::string section;
    std::string member;
    Strings parents;  // It must not run before these are sealed.
    Strings children;
    Strings reads;
    Strings removes;
    std::map<std::string, std::string> writes;  // With the content that the campaign must end with.
    int chunk = 0;
    bool blows_up = false;
    bool is_needless = false;  // It comes after the chunk that meets UNTIL.
    int version = 0;
    int live_scripts = 0;
    int starts = 0;
    int seals = 0;
    int seals_allowed = 1;
    bool was_skipped = false;
    bool is_kept_back = false;
    journal::JobRecord record;  // From each entry as it is linked, so no purge or packing changes it.
  };
  [[nodiscard]] static std::string content(const std::string& job, const std::string& path, const std::string& inputs);

  // The user changes what the job reads, and is about to rerun it.
  void edit(const std::string& job);
  // Each job of that one's member may be made once more.
  void allow_redo(const std::string& job);
  void script_starts(const std::string& job);
  // Damages a restart that some job has yet to check.
  void maybe_rot();
  // The third promise, for a file that stint is about to delete.
  void check_removal(const std::string& path);
  void check_results();
  [[nodiscard]] bool is_sealed(const std::string& job) const { return jobs.at(job).record.seal.has_value(); }
  [[nodiscard]] bool has_open_claim(const std::string& job) const { return jobs.at(job).record.has_open_attempt(); }
  // Where an archive has this content of the file.
  [[nodiscard]] std::optional<std::string> archived(const std::string& path, const std::string& sha256) const;

  std::map<std::string, Job> jobs;
  const journal::Layout layout{"/run"};
  const Design design;
  // Called as a script begins. It may sleep, and returns the status to exit with at once, if any.
  std::function<std::optional<int>(const std::string& job)> on_script;

 private:
  void follow(const std::string& path, std::string_view text);
  void follow_batch(const std::string& path, std::string_view text);
  void follow_turn(const std::string& path, std::string_view line);
  void work_out_contents();
  void check_parents(const std::string& of, const std::string& job);
  [[nodiscard]] bool may_be_gone(const std::string& name, const journal::FileRecord& file) const;

  World& world_;
  SimulatedHost host_{world_};
  journal::Journal decoder_{host_, layout};
  std::map<std::string, std::vector<journal::Entry>> entries_;
  Strings in_order_;
  std::map<std::string, Strings> makers_;  // For each job, those of the files that it reads.
  std::set<std::string> rotten_;
  // By the path of a job's cut: the entry that was appended behind its fence, with its number.
  std::map<std::string, std::pair<int, std::string>> in_doubt_;
};

}  // namespace stint::simulation
