#pragma once

#include "engine/workflow/workflow.hpp"

namespace stint::workflow {

// How the jobs of some sections are packed into shared allocations.
struct Wrapper {
  enum class Type { vertical, horizontal, vertical_horizontal, horizontal_vertical, pool };
  enum class Policy { flexible, mixed, strict };
  static constexpr int kMostJobs = 1000;

  struct Count {
    int fewest = 1;
    int most = kMostJobs;
  };

  std::string name;
  Origin where;
  Type type = Type::vertical;
  Policy policy = Policy::flexible;
  std::vector<std::size_t> sections;
  Count jobs;
  Count length;
  Count width;
  std::int64_t max_seconds = 0;
  std::optional<std::int64_t> max_cores;
  int spare_steps = 0;  // EXTEND_WALLCLOCK
  bool starts_steps = false;
  std::int64_t least_seconds = 0;  // MIN_WALLCLOCK

  [[nodiscard]] bool is_pool() const { return type == Type::pool; }
};
inline constexpr std::string_view kWrapperTypeNames[] = {"vertical", "horizontal", "vertical-horizontal",
                                                         "horizontal-vertical", "pool"};

// A pool takes a moment to start, so its wall time must pass that of a job by this much.
inline constexpr std::int64_t kPoolMargin = 60;

// The keys of the first wrapper that names the section. Null if none does.
const Node* wrapper_keys_of(const Node& tree, const std::string& section);
// A wrapper's own key, or the default for all wrappers.
const Node* wrapper_key(const Node& tree, const Node& wrapper, std::string_view key);

// Whether a section in Slurm has so many jobs, and so short, that they would mostly wait in the queue.
bool wants_pool(const Section& section, std::int64_t jobs, std::int64_t seconds);
// `length` follows "that", as in "take 3 s".
std::string pool_advice(const Section& section, std::int64_t jobs, const std::string& length);

// `first_jobs` has the place of each section's first job, if it has any.
std::vector<Wrapper> read_wrappers(const Workflow& workflow, const std::vector<std::optional<Place>>& first_jobs,
                                   Diagnostics& diagnostics);

}  // namespace stint::workflow
