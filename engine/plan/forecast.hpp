#pragma once

#include "engine/plan/plan.hpp"

namespace stint::plan {

// The count, sum and sum of squares of some durations.
struct Moments {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(Time time);
  [[nodiscard]] double mean() const { return count > 0 ? sum / count : 0; }
};

// What a section's attempts have taken so far.
struct Times {
  Moments queue;
  Moments completed;
  Moments others;

  void add(Time queued, Time ran, bool has_completed);
  [[nodiscard]] std::string save() const;
  static Times load(const std::string& saved);
};

struct Measured {
  std::vector<Times> sections;
  std::vector<std::int64_t> most_running;  // By platform, at one time so far.
  std::function<Time(JobId)> ran_for;      // Of a running job.
  std::function<Time(JobId)> waits_for;    // Of a job in a gated section: how long until its WAIT_FOR.TIME.
};

struct Forecast {
  Time least = 0;
  Time likely = 0;
  Time most = 0;
};

// Plays the rest of the campaign through, with the measured times, the limits on jobs, and as many jobs at once as a
// full machine has run. Failed and held jobs count as if they were retried now. Nothing until a chunk has completed.
std::optional<Forecast> make_forecast(const graph::Graph& graph, const Rules& rules, const State& state,
                                      const Measured& measured);

}  // namespace stint::plan
