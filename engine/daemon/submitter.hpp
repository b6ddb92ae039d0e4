#pragma once

#include "engine/daemon/watch.hpp"

namespace stint::daemon {

// The message for a request that Slurm will never accept: where it was written, Slurm's words, and the remedy.
workflow::Diagnostic refusal(const Campaign& campaign, JobId job, const slurm::SubmitReply& reply);

inline constexpr const char* kSmallerPacks =
    " For smaller packs, set the platform's MAX_WALLCLOCK and MAX_PROCESSORS, or the wrapper's MAX_WRAPPED.";

// Makes a plan's new slots.
class Submitter {
 public:
  Submitter(Books& books, Slots& slots, Watch& watch) : books_(books), slots_(slots), watch_(watch) {}

  // All of the plan's placements are at that site. Throws a UserError if Slurm refuses a request for good.
  void submit_all(std::size_t site, const plan::Plan& plan);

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

  [[nodiscard]] std::vector<Placements> arrays_among(std::size_t site, const Placements& placements);
  // False if Slurm has surely made no job of it.
  bool submit_array(std::size_t site, const Placements& array, Setbacks& setbacks);
  [[nodiscard]] bool has_ties(const plan::Placement& placement) const;
  bool drop_if_hindered(const plan::Placement& placement, Setbacks& setbacks);
  std::vector<slurm::SubmitReply> submit(std::size_t site, const Placements& batch);
  [[nodiscard]] Strings runner_command(const plan::Placement& placement) const;
  [[nodiscard]] slurm::Submission submission_for(const plan::Placement& placement) const;
  void take_reply(const plan::Placement& placement, slurm::SubmitReply reply, Setbacks& setbacks);
  void pause(std::size_t section, const std::string& why);

  Books& books_;
  Slots& slots_;
  Watch& watch_;
  std::map<std::size_t, Time> pauses_;  // Each section's last pause, while Slurm keeps saying "not now".
  std::map<std::size_t, std::int64_t> largest_arrays_;  // By site.
  int unknown_errors_ = 0;
};

}  // namespace stint::daemon
