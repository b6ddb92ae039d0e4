#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "engine/plan/forecast.hpp"
#include "engine/plan/state.hpp"
#include "engine/report/grid_text.hpp"
#include "engine/store/store.hpp"

namespace stint::report {

struct Daemon {
  std::string host;
  int pid = 0;
};

// A campaign at a glance. Reading it costs the same for a million jobs as for ten.
struct Status {
  std::string name;
  std::string state;  // running, stopped, completed, failed or held.
  std::optional<Daemon> daemon;
  plan::Counts counts{};
  std::map<std::string, std::int64_t> setbacks;  // Attempts that did not complete, by outcome.
  std::vector<store::JobRow> running;            // The first few of each.
  std::vector<store::JobRow> failed;
  std::vector<store::JobRow> held;
  Strings notices;
  Strings columns;
  std::vector<plan::GridRow> grid;
  Time now = 0;
  std::optional<Time> last_completion;
  std::optional<double> jobs_per_hour;     // Over the jobs that completed last.
  std::optional<plan::Forecast> forecast;  // From now.
  std::string standstill;                  // Why nothing runs, if that has lasted or needs a person.
  double core_hours = 0;                   // Of the attempts that have ended.
  std::optional<double> budget;
  struct Disk {
    std::int64_t used = 0;
    std::int64_t peak = 0;  // Once the chunks under way have ended.
    std::int64_t budget = 0;
  };
  std::optional<Disk> disk;

  [[nodiscard]] std::int64_t total() const;
  [[nodiscard]] std::int64_t done() const { return count(plan::JobState::completed) + count(plan::JobState::skipped); }
  // If nothing stays failed or held.
  [[nodiscard]] std::optional<Time> time_left() const;

  [[nodiscard]] std::int64_t count(plan::JobState of) const { return counts.at(static_cast<std::size_t>(of)); }
};

Status read_status(store::Store& store, std::optional<Daemon> daemon, Time now);
std::string status_text(const Status& status, const std::string& run_dir, Screen screen);
Json status_json(const Status& status, const std::string& run_dir);

// With as many decimals as its size calls for.
std::string hours_text(double hours);
// "12 completed, 1 failed, 3 waiting"
std::string counts_text(const plan::Counts& counts);
// The line that shows an event as it happens, or nothing for one that only the event log needs.
std::optional<std::string> progress_line(const store::Event& event, const plan::Counts& counts);

}  // namespace stint::report
