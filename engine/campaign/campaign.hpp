#pragma once

#include <memory>
#include <optional>

#include "engine/journal/layout.hpp"
#include "engine/journal/records.hpp"
#include "engine/plan/plan.hpp"
#include "engine/workflow/settings/job_settings.hpp"
#include "engine/workflow/settings/notifications.hpp"
#include "slurm_adapter/client.hpp"

namespace stint {

using graph::JobId;

// A machine that runs jobs. Platforms with the same login share one.
struct Site {
  std::string name;  // That of its first platform.
  Login login;
  journal::Layout layout;  // Where its runners find their records.
  bool has_slurm = false;
};
inline constexpr std::size_t kHere = 0;

class Overlaps;

// A checked workflow with all that follows from it, and nothing that happens later.
class Campaign {
 public:
  // Checks every section. If that reports errors, nothing but `workflow` and `graph` may be used.
  Campaign(workflow::Source source, workflow::Diagnostics& diagnostics);
  Campaign(const Campaign&) = delete;
  Campaign& operator=(const Campaign&) = delete;
  ~Campaign();

  [[nodiscard]] const plan::Lanes& lanes() const { return *lanes_; }
  [[nodiscard]] const workflow::Platform& platform_of(JobId job) const {
    return platforms[rules.sections[graph.section_of(job)].platform];
  }
  [[nodiscard]] std::size_t site_of(JobId job) const { return sections_[graph.section_of(job)].site; }
  // For a transfer of STAGE, it is the other end.
  [[nodiscard]] std::size_t site_needed_by(std::size_t section) const {
    return sections_[sections_[section].staged.value_or(section)].site;
  }
  [[nodiscard]] bool uses_slurm(std::size_t site) const { return sites[site].has_slurm; }
  // Those that its platforms name, with an empty one for the login node's own.
  [[nodiscard]] Strings clusters_at(std::size_t site) const;
  [[nodiscard]] bool archives() const;
  [[nodiscard]] bool consumes() const;
  [[nodiscard]] bool has_quorum() const;
  // The job's UNTIL, if it is asked after this job.
  [[nodiscard]] std::string until(JobId job) const;
  // Worked out when it is first asked for.
  [[nodiscard]] const Overlaps& overlaps() const;
  // The request of a slot for the job, and its name without the token.
  [[nodiscard]] slurm::Submission submission(JobId job) const;
  // The same for a pack with these jobs at the start of its lanes, and at least so many cores.
  [[nodiscard]] slurm::Submission pack_submission(const std::vector<JobId>& starts, std::int64_t cores) const;
  // The same for a pool, in units that its largest job fits in.
  [[nodiscard]] slurm::Submission pool_submission(const workflow::Wrapper& pool, std::int64_t cores) const;
  // The request of a slot of any kind.
  [[nodiscard]] slurm::Submission submission_for(const plan::Slot& slot) const;
  // The first job of each of the pool's sections, and those that may ask for more than that one.
  [[nodiscard]] std::vector<JobId> typical_jobs(const workflow::Wrapper& pool) const;
  [[nodiscard]] journal::Share share(JobId job) const;
  [[nodiscard]] const workflow::Wrapper* wrapper_of(JobId job) const {
    return rules.sections[graph.section_of(job)].wrapper;
  }
  [[nodiscard]] journal::Budget budget(JobId job) const;
  // None for a job that no scheduler accounts for.
  [[nodiscard]] std::int64_t cores(JobId job) const;
  [[nodiscard]] workflow::JobFiles files(JobId job) const;
  // What it seals, as whole paths.
  [[nodiscard]] Strings sealed_globs(JobId job) const;
  // Whether the restarts that it starts from are the user's own, so that its kept copies may be the only ones.
  [[nodiscard]] bool starts_from_staged_files(JobId job) const;

  struct Declares {
    bool restarts = false;
    bool outputs = false;
    bool globs = false;  // Its files can be found without a run, unlike those of SEAL: auto.
    bool archive = false;
    bool inputs = false;
    bool consumes = false;
    bool purges = false;
    bool only_archives = false;  // It has no script.
    bool until = false;
    bool needs_room = false;  // It begins a chunk, and so waits while DISK_BUDGET is used up.
    bool quorum = false;      // One of its dependencies has a QUORUM.
    bool reads = true;        // Its script may read its ancestors' files, or it archives them.

    [[nodiscard]] bool files() const { return restarts || outputs; }
  };
  [[nodiscard]] const Declares& declares(JobId job) const { return sections_[graph.section_of(job)].declares; }

  const workflow::Workflow workflow;
  const graph::Graph graph;
  const workflow::Config config;
  const workflow::Notifications notifications;
  // The campaigns that BRANCH names, by run directory, once they have been asked for.
  mutable std::map<std::filesystem::path, std::unique_ptr<Campaign>> branched_from;
  const journal::Layout layout;
  std::vector<workflow::Platform> platforms;
  std::vector<Site> sites;
  std::vector<workflow::Wrapper> wrappers;
  plan::Rules rules;

 private:
  struct Asks {
    slurm::Submission submission;
    journal::Budget budget;
    std::int64_t cores = 0;
  };
  struct Section {
    Declares declares;
    std::optional<Asks> asks;  // If all of its jobs ask the same.
    bool differs_in_time_only = false;
    std::size_t site = kHere;
    std::optional<std::size_t> staged;
  };

  void add_wrappers(workflow::Diagnostics& diagnostics);
  void add_section(std::size_t section, workflow::Diagnostics& diagnostics);

  [[nodiscard]] Asks read_asks(JobId job) const;
  // Null unless all jobs of its section ask for the same.
  [[nodiscard]] const Asks* known_asks(JobId job) const;
  [[nodiscard]] bool ask_alike(JobId a, JobId b) const;
  [[nodiscard]] std::string lane_name(JobId job) const;

  std::vector<Section> sections_;
  std::set<JobId> with_settings_;
  std::unique_ptr<plan::Lanes> lanes_;
  mutable std::unique_ptr<Overlaps> overlaps_;
};

}  // namespace stint
