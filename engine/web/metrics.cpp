#include "engine/web/metrics.hpp"

namespace stint::web {
namespace {

using Number = std::optional<double>;
using report::Figures;

double seconds(std::int64_t milliseconds) { return static_cast<double>(milliseconds) / kSecond; }

std::string label(std::string_view name, std::string_view value) {
  const auto escaped = replace_all(replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
  return fmt::format("{}=\"{}\"", name, escaped);
}

// All are gauges: a rerun or a reload can lower any of them.
class Metrics {
 public:
  explicit Metrics(const std::string& campaign) : campaign_(label("campaign", campaign)) {}

  Metrics& begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("stint_{}", name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
    return *this;
  }

  void add(Number value, const std::string& labels = {}) {
    if (value) text += fmt::format("{}{{{}{}{}}} {}\n", name_, campaign_, labels.empty() ? "" : ",", labels, *value);
  }

  std::string text;

 private:
  std::string campaign_;
  std::string name_;
};

void add_status(Metrics& metrics, const report::Status& status) {
  metrics.begin("daemon_up", "1 if a daemon holds the campaign.").add(status.daemon ? 1 : 0);
  metrics.begin("campaign_state", "1 for the state that the campaign is in.");
  for (const char* state : {"running", "stopped", "completed", "failed", "held"})
    metrics.add(status.state == state ? 1 : 0, label("state", state));
  metrics.begin("jobs", "Jobs by state.");
  for (std::size_t i = 0; i < status.counts.size(); ++i)
    metrics.add(status.counts.at(i), label("state", plan::kJobStateNames[i]));
  metrics.begin("last_completion_timestamp_seconds", "When a job last completed.");
  if (status.last_completion) metrics.add(seconds(*status.last_completion));
  metrics.begin("forecast_seconds", "The time left, if nothing stays failed or held.");
  if (const auto left = status.time_left()) metrics.add(seconds(*left));
  metrics.begin("budget_core_seconds", "CONFIG.BUDGET.");
  if (status.budget) metrics.add(*status.budget * seconds(kHour));
}

void add_stats(Metrics& metrics, const report::Stats& stats) {
  metrics.begin("simulated_years", "Years that the model has simulated, over all members.")
      .add(stats.total.simulated_years);
  metrics.begin("sypd", "Simulated years per day of running.").add(stats.total.speed.sypd());
  metrics.begin("asypd", "Simulated years per day that has passed.").add(stats.total.speed.asypd());
  const auto by_section = [&](const char* name, const char* help, Number (*value)(const Figures&)) {
    metrics.begin(name, help);
    for (const auto& section : stats.sections) metrics.add(value(section), label("section", section.name));
  };
  by_section("section_jobs", "Jobs of a section.", [](const Figures& of) { return Number(of.jobs); });
  by_section("section_completed_jobs", "Completed jobs.", [](const Figures& of) { return Number(of.completed); });
  by_section("section_attempts", "Attempts that have started.",
             [](const Figures& of) { return Number(of.queue.attempts); });
  by_section("section_sypd", "Simulated years per day of running.", [](const Figures& of) { return of.speed.sypd(); });
  by_section("section_queue_seconds", "Time that attempts waited for Slurm.",
             [](const Figures& of) { return Number(seconds(of.queue.total)); });
  by_section("section_core_seconds", "The cost of attempts that have ended.",
             [](const Figures& of) { return Number(seconds(of.spent.core_ms)); });
  metrics.begin("core_seconds", "The cost of attempts that have ended.").add(seconds(stats.total.spent.core_ms));
  metrics.begin("lost_core_seconds", "The cost of work that was lost, by cause.");
  for (const auto& [kind, cost] : stats.total.losses) metrics.add(seconds(cost.core_ms), label("cause", kind));
  metrics.begin("lost_attempts", "Attempts that did not complete or were redone, by cause.");
  for (const auto& [kind, cost] : stats.total.losses) metrics.add(cost.attempts, label("cause", kind));
}

}  // namespace

std::string metrics_text(const report::Status& status, const report::Stats& stats) {
  Metrics metrics(status.name);
  add_status(metrics, status);
  add_stats(metrics, stats);
  return std::move(metrics.text);
}

}  // namespace stint::web
