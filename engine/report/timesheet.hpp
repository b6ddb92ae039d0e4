#pragma once

#include "engine/journal/layout.hpp"
#include "engine/journal/records.hpp"
#include "engine/report/selection.hpp"

namespace stint::report {

// The times of one attempt.
struct Shift {
  int number = 0;
  journal::Outcome outcome = journal::Outcome::running;
  int cores = 0;
  int charged = 0;  // What each of its hours costs.
  Time queued = 0;
  Time started = 0;
  Time ended = 0;  // Its start, while it runs.
  Time kept = 0;   // How long it ran until its seal or its last checkpoint.

  [[nodiscard]] Time duration() const { return ended - started; }
  bool operator==(const Shift&) const = default;
};

// Every attempt of a campaign by job, in memory, so that no sum over them holds the database's lock.
class Timesheet {
 public:
  Timesheet() = default;
  // `earlier`, which is of the same graph, saves looking at its attempts' files again.
  Timesheet(const graph::Graph& graph, store::Store& store, const journal::Layout& layout,
            const Timesheet* earlier = nullptr);

  [[nodiscard]] std::span<const Shift> of(JobId job) const {
    return {shifts_.data() + first_[job], shifts_.data() + first_[job + 1]};
  }
  // Those of jobs that a reload has taken out.
  [[nodiscard]] std::span<const Shift> removed() const { return of(static_cast<JobId>(first_.size() - 2)); }
  // What slots have cost beyond their attempts.
  [[nodiscard]] std::int64_t idle_core_ms() const { return idle_core_ms_; }

 private:
  std::vector<Shift> shifts_;
  std::vector<std::size_t> first_;
  std::int64_t idle_core_ms_ = 0;
};

}  // namespace stint::report
