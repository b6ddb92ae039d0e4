#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Answers runners that found an input damaged. The job that sealed it runs again, and its descendants' seals are
// suspended until that shows whether the bytes are the same. It reads no file's content: this is a login node.
class Repairer {
 public:
  Repairer(JobTable& table, int max_redo) : table_(table), max_redo_(max_redo) {}

  void run();
  // The children that went ahead despite the job's failure, as with SIM?, and their descendants.
  std::vector<JobId> jobs_that_went_on_without(JobId failed);
  // Before a failed job is tried again or skipped. What has run on its failure stands only if it fails again.
  void suspend_stale_results(JobId failed);
  // The same for jobs that were skipped for an UNTIL or a failed member, and are needed after all.
  void suspend_results_without(const std::vector<JobId>& needed);

 private:
  [[nodiscard]] bool can_reach_all_for(JobId job) const;
  [[nodiscard]] bool must_wait_for_redo(JobId job, const std::vector<journal::BadInput>& bad_inputs) const;
  std::map<JobId, Strings> open_complaints(JobId job, const std::vector<journal::BadInput>& bad_inputs);
  void answer(JobId job);
  [[nodiscard]] std::string accept_command(const std::map<JobId, Strings>& complaints, const std::string& path) const;
  [[nodiscard]] std::vector<JobId> descendants_of(JobId job) const;
  void settle(JobId job);
  // Stops the jobs and suspends their seals. Returns what an ancestor that runs again must wait for.
  journal::Revoked suspend(const std::vector<JobId>& jobs, const std::string& why);
  void revoke(JobId job);
  // False if the job has been held instead, with a question about the file.
  bool may_redo_maker(JobId job, JobId maker, const std::map<JobId, Strings>& complaints);
  [[nodiscard]] std::string run_dir() const;
  int jobs_to_redo(JobId job);
  bool has_changed_parent(JobId job, const journal::Seal& seal);
  bool is_overwritten(JobId job, const journal::Seal& seal);
  const std::multimap<std::string, journal::FileRecord>& redone_files();
  void reinstate(JobId job, const journal::JobRecord& record);
  // False if the job has been held instead, until the user agrees.
  bool may_redo(JobId asker, int count, const std::string& why);

  JobTable& table_;
  int max_redo_;
  // A pass may settle thousands of seals after thousands of jobs were redone, so it reads theirs once.
  struct Redone {
    std::int64_t completed_jobs;  // It is outdated if any other job completes.
    std::multimap<std::string, journal::FileRecord> by_path;
  };
  std::optional<Redone> redone_;
};

}  // namespace stint::daemon
