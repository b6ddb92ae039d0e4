#pragma once

#include "engine/journal/ledger.hpp"
#include "engine/ops/machines.hpp"
#include "engine/runner/files/file_lists.hpp"

namespace stint::ops {

using graph::JobId;

// Finds the jobs that were run without stint, and seals the files that they left.
class Adoption {
 public:
  Adoption(const Campaign& campaign, Machines& machines)
      : campaign_(campaign),
        graph_(campaign.graph),
        machines_(machines),
        ledger_(machines.at(kHere), campaign.layout),
        jobs_(graph_.size()) {}

  // `named` are finished on the user's word. With none, Autosubmit's markers tell, or else the files.
  void survey(const std::vector<JobId>& named);
  // Reads every file. `on_sealed` is called after each job.
  void seal(const std::function<void(JobId)>& on_sealed);

  std::vector<JobId> finished;  // Parents first.
  Strings doubts;
  std::vector<std::pair<JobId, std::string>> leftovers;  // Files of jobs that have to run, to go to quarantine.
  bool goes_by_markers = false;

 private:
  struct Job {
    runner::Files files;
    Strings own;         // The files that no other job's globs name.
    std::string defect;  // Of one of those.
    bool has_all = false;
    bool is_sealed = false;
    bool is_untouched = false;
    bool is_finished = false;
  };

  void read_jobs();
  void read_markers();
  // Gives `use` the jobs that `is_wanted`, a limited number from one machine at a time.
  void in_batches(const std::function<bool(JobId)>& is_wanted,
                  const std::function<void(std::size_t, const std::vector<JobId>&)>& use) const;
  void find_files();
  void find_defects();
  [[nodiscard]] bool is_transfer(JobId job) const;
  [[nodiscard]] journal::Ledger ledger_at(std::size_t site) const;
  std::optional<std::string> doubt_of(JobId job, bool is_last);
  void drop_doubtful(const std::vector<JobId>& in_order, const std::set<JobId>& vouched);
  void check_shared_files(JobId job);
  void share_out_files(const std::vector<JobId>& in_order);
  void spare_others_files(const std::vector<JobId>& named);

  const Campaign& campaign_;
  const graph::Graph& graph_;
  Machines& machines_;
  journal::Ledger ledger_;
  std::vector<Job> jobs_;
};

}  // namespace stint::ops
