#pragma once

#include <chrono>

#include "engine/report/stats.hpp"
#include "engine/report/why.hpp"
#include "host/files.hpp"

namespace stint::web {

using graph::JobId;

// The campaign that is shown. What it returns holds until the next refresh().
class Campaign {
 public:
  virtual ~Campaign() = default;
  virtual void refresh() = 0;
  virtual const journal::Layout& layout() = 0;
  virtual store::Store& store() = 0;
  virtual const graph::Graph& graph() = 0;
  virtual const report::Progress& progress() = 0;
  virtual report::Status status() = 0;
  // Without asking Slurm.
  virtual report::Why why(JobId job) = 0;
};

// What the page shows, as JSON. Each job has the version at which it last changed, so a page that is up to date is
// sent little. docs/web.md lists the fields.
class View {
 public:
  explicit View(Campaign& campaign) : campaign_(campaign) {}

  // Looks at the campaign again, unless that would take more than a small share of a login node's core.
  void update();

  // All that has changed after version `since`.
  [[nodiscard]] Json changes(std::int64_t since);
  // Throws a UserError if there is no such job.
  [[nodiscard]] Json job(const std::string& name, int log_lines);
  // The names of at most so many jobs, those in trouble first.
  [[nodiscard]] Strings notable_jobs(std::size_t most);

  [[nodiscard]] const report::Status& status() const { return status_; }
  [[nodiscard]] const report::Stats& stats() const { return stats_; }

 private:
  void read_all(bool has_new_graph);

  Campaign& campaign_;
  std::chrono::steady_clock::time_point next_look_;
  std::optional<host::FileStamp> frozen_;
  std::pair<std::int64_t, plan::Counts> last_seen_;  // The newest event, and the counts.
  std::int64_t version_ = 0;
  std::int64_t graph_version_ = 0;
  std::vector<report::SectionEdge> edges_;
  report::Status status_;
  report::Timesheet sheet_;
  report::Stats stats_;
  Json spending_;
  Json waits_;
  std::vector<plan::JobState> states_;
  std::vector<std::int64_t> changed_at_;
};

}  // namespace stint::web
