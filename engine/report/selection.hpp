#pragma once

#include <unordered_map>

#include "engine/journal/why_not.hpp"
#include "engine/plan/state.hpp"
#include "engine/store/store.hpp"

namespace stint::report {

using graph::JobId;

// Every job's state, as the store has it.
class Progress {
 public:
  Progress(const graph::Graph& of, store::Store& store);
  [[nodiscard]] store::JobRow row(JobId job) const;
  // Whether it had completed, and its seal waits for an ancestor that runs again.
  [[nodiscard]] bool is_suspended(JobId job) const { return wait_of(job) == journal::Wait::suspended; }
  // What has held or failed the job, unless that was a user or the daemon itself.
  [[nodiscard]] std::optional<journal::Wait> wait_of(JobId job) const;

  const graph::Graph& graph;
  plan::State state;

 private:
  std::unordered_map<JobId, store::JobRow> rows_;  // Those with a note.
};

// A job is selected if it passes each part that is given. A part lists alternatives, with commas or by being repeated.
struct Selection {
  Strings patterns;
  Strings sections;
  Strings dates;
  Strings members;
  Strings chunks;  // 3, 3-7, 3- or -7.
  Strings states;

  [[nodiscard]] bool is_empty() const;
};

// In the graph's order. Throws, naming the nearest match, if an alternative names nothing or no job passes.
std::vector<JobId> select(const Progress& progress, const Selection& selection);

// With or without the EXPID in front. Throws, naming the nearest, if there is no such job.
JobId job_named(const graph::Graph& graph, const std::string& name);

}  // namespace stint::report
