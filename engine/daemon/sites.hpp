#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/daemon/ports.hpp"
#include "slurm_adapter/scheduler.hpp"

namespace stint::daemon {

// After this, the other machines go on without one whose Slurm is slow.
inline constexpr Time kPatienceWithSlurm = 2 * kSecond;

// The machines that run a campaign's jobs, as far as the daemon can reach them.
class Sites {
 public:
  Sites(const Campaign& campaign, const Ports& ports) : campaign_(campaign), ports_(ports) {}

  // For commands and users' files.
  [[nodiscard]] host::Host& host_at(std::size_t site) const;
  [[nodiscard]] host::Host& host_of(JobId job) const { return host_at(campaign_.site_of(job)); }
  // Gives a task and its input to the runner there, and returns its answer. Throws Failure.
  [[nodiscard]] std::string run_runner(std::size_t site, const std::string& task, std::string input) const;
  // Null for a job on this machine.
  [[nodiscard]] remote::Cluster* cluster_of(JobId job) const;
  // A cluster that has not answered by `until` is left busy; see Cluster::run_aside. Without it, each call waits.
  [[nodiscard]] std::unique_ptr<slurm::Scheduler> slurm_at(std::size_t site, const std::string& cluster,
                                                           std::optional<Time> until = {}) const;
  [[nodiscard]] std::unique_ptr<slurm::Scheduler> processes_at(std::size_t site) const {
    return slurm::make_process_scheduler(host_at(site));
  }
  [[nodiscard]] std::unique_ptr<slurm::Scheduler> scheduler_of(JobId job, std::optional<Time> until = {}) const {
    const auto site = campaign_.site_of(job);
    return campaign_.platform_of(job).is_slurm ? slurm_at(site, campaign_.platform_of(job).cluster, until)
                                               : processes_at(site);
  }
  // A busy site counts as down until it has answered.
  [[nodiscard]] bool is_up(std::size_t site) const;
  [[nodiscard]] bool is_any_busy() const;
  [[nodiscard]] bool can_reach(JobId job) const { return is_up(campaign_.site_of(job)); }
  // The first of them that has records to change on a machine that is unreachable.
  [[nodiscard]] std::optional<JobId> out_of_reach(const std::vector<JobId>& jobs) const;
  // The last lines of what Slurm said in one of the job's slots.
  [[nodiscard]] std::string slot_log_tail(JobId job, const std::string& token) const;

 private:
  const Campaign& campaign_;
  const Ports& ports_;
};

}  // namespace stint::daemon
