#pragma once

#include "engine/campaign/campaign.hpp"
#include "spec/glob_overlap.hpp"

namespace stint {

// Jobs that do not wait for each other, and whose SEAL globs can match the same file. A section's first few chunks and
// members stand for it in the search for such sections.
class Overlaps {
 public:
  explicit Overlaps(const Campaign& campaign);

  // It is an error where nothing could tell whose a file is.
  void check(workflow::Diagnostics& diagnostics) const;
  [[nodiscard]] std::vector<journal::Rival> rivals_of(JobId job, const plan::State& state) const;

 private:
  struct Clash {
    JobId wide;
    JobId narrow;
    std::string wide_glob;
    std::string narrow_glob;
  };
  [[nodiscard]] bool may_share(JobId job, const std::string& glob, const GlobIndex<JobId>::Entry& other) const;

  const Campaign& campaign_;
  std::map<std::pair<std::size_t, std::size_t>, Clash> clashes_;  // By their sections.
  std::set<std::size_t> sections_;                                // Those whose jobs may have rivals.
  mutable std::optional<GlobIndex<JobId>> all_globs_;             // Of those sections.
};

}  // namespace stint
