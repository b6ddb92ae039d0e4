#pragma once

#include "engine/daemon/watch.hpp"

namespace stint::daemon {

// Makes a plan's new slots.
class Submitter {
 public:
  Submitter(JobTable& table, SlotTable& slots, Watch& watch) : table_(table), slots_(slots), watch_(watch) {}

  // All of the plan's placements are at that site. Throws a UserError if Slurm refuses a request for good.
  void submit_all(std::size_t site, const plan::Plan& plan);
  // Continues the submissions that were waiting for a slow cluster. Call it before that cluster's notes are read.
  void go_on();

  [[nodiscard]] Strings ids_of(const std::vector<SlotId>& slots) const;
  [[nodiscard]] Strings last_slot_of(JobId job) const;

 private:
  using Placements = std::vector<const plan::Placement*>;
  // What the answers so far mean for the rest of one pass.
  struct Setbacks {
    std::optional<workflow::Diagnostic> refused;
    std::set<std::size_t> stopped_sections;
    bool is_slurm_away = false;
  };
  // One plan's submissions at one site.
  struct Pass {
    std::vector<plan::Placement> all;
    std::vector<Placements> arrays;  // This and the next hold what is left.
    Placements singles;
    std::size_t next_single = 0;
    Setbacks setbacks;
    std::vector<slurm::Submission> sent;  // The submissions for the next array or singles.
    bool is_waiting = false;              // For Slurm's answer to `sent`.
  };
  using Replies = std::vector<slurm::SubmitReply>;

  void advance(std::size_t site);
  // Both give false if Slurm has not answered by `until`.
  bool submit_next_array(std::size_t site, Pass& pass, Time until);
  bool submit_next_batch(Pass& pass, Time until);
  std::optional<Replies> submit(JobId first, const Pass& pass, Time until);
  [[nodiscard]] std::vector<Placements> arrays_among(const Placements& placements);
  [[nodiscard]] slurm::Submission submission_for_array(std::size_t site, const Placements& array) const;
  [[nodiscard]] bool has_ties(const plan::Placement& placement) const;
  bool drop_if_hindered(const plan::Placement& placement, Setbacks& setbacks);
  [[nodiscard]] slurm::Submission wish_for(const plan::Placement& placement) const;
  [[nodiscard]] Strings runner_command(const plan::Placement& placement) const;
  [[nodiscard]] slurm::Submission submission_for(const plan::Placement& placement) const;
  void take_reply(const plan::Placement& placement, slurm::SubmitReply reply, Setbacks& setbacks);
  void pause(std::size_t section);
  void learn_cores(JobId job);

  JobTable& table_;
  SlotTable& slots_;
  Watch& watch_;
  std::map<std::size_t, Pass> passes_;  // By site.
  std::map<std::size_t, Time> pauses_;  // Each section's last pause, while Slurm keeps saying "not now".
  std::map<std::string, std::int64_t> largest_arrays_;  // By platform.
  // By site and cluster: what its jobs are told of it.
  std::map<std::pair<std::size_t, std::string>, Strings> site_variables_;
  int unknown_errors_ = 0;
};

}  // namespace stint::daemon
