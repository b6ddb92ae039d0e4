#include "engine/report/status.hpp"

#include <algorithm>
#include <numeric>

#include "engine/report/table.hpp"
#include "support/json.hpp"
#include "support/names.hpp"

namespace stint::report {
namespace {

using plan::JobState;

constexpr int kMostListed = 10;

std::int64_t total_of(const plan::Counts& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
}

std::string listing(std::string_view title, const std::vector<store::JobRow>& jobs, std::int64_t count) {
  if (jobs.empty()) return {};
  std::vector<Strings> rows;
  for (const auto& job : jobs) rows.push_back({job.name, job.note});
  const auto more = count - std::ssize(jobs);
  return fmt::format("\n{}:\n{}{}", title, format_table(rows, "  "),
                     more > 0 ? fmt::format("  and {} more\n", more) : "");
}

Json jobs_json(const std::vector<store::JobRow>& jobs) {
  auto list = Json::array();
  for (const auto& job : jobs) list.push_back({{"name", job.name}, {"note", job.note}});
  return list;
}

}  // namespace

Status read_status(store::Store& store, std::optional<Daemon> daemon) {
  Status status{.name = store.fact("name"),
                .state = store.fact("state"),
                .daemon = std::move(daemon),
                .setbacks = store.outcome_counts(),
                .running = store.jobs_in_state("running", kMostListed),
                .failed = store.jobs_in_state("failed", kMostListed),
                .held = store.jobs_in_state("held", kMostListed)};
  if (status.state.empty() || status.state == "running") status.state = status.daemon ? "running" : "stopped";
  for (const auto& [word, count] : store.facts_starting("count:")) {
    if (const auto state = enum_named<JobState>(plan::kJobStateNames, word))
      status.counts.at(index_of(*state)) = parse_integer(count).value_or(0);
  }
  if (status.state != "running" && status.state != "stopped") return status;
  status.notices = words(store.fact("waits"), "\n");
  for (const auto& [topic, text] : store.facts_starting("notice:")) status.notices.push_back(text);
  return status;
}

std::string counts_text(const plan::Counts& counts) {
  Strings parts;
  for (const auto state : {JobState::completed, JobState::skipped, JobState::failed, JobState::held, JobState::running,
                           JobState::queued, JobState::waiting}) {
    if (const auto count = counts.at(index_of(state)); count > 0)
      parts.push_back(fmt::format("{} {}", count, plan::kJobStateNames[index_of(state)]));
  }
  return join(parts, ", ");
}

std::string status_text(const Status& status, const std::string& run_dir) {
  auto text = fmt::format("{}: {}", status.name, status.state);
  if (status.daemon) text += fmt::format(" (daemon {} on {})", status.daemon->pid, status.daemon->host);
  if (status.state == "stopped")
    text += fmt::format(". Queued jobs go on; for the rest: stint run {}", shell_quote(run_dir));
  text += fmt::format("\n{}: {}\n", count_of(total_of(status.counts), "job"), counts_text(status.counts));
  Strings setbacks;
  for (const auto& [outcome, count] : status.setbacks) setbacks.push_back(fmt::format("{} {}", count, outcome));
  if (!setbacks.empty()) text += fmt::format("Attempts that did not complete: {}\n", join(setbacks, ", "));
  for (const auto& notice : status.notices) text += notice + '\n';
  return text + listing("Running", status.running, status.count(JobState::running)) +
         listing("Failed", status.failed, status.count(JobState::failed)) +
         listing("Held", status.held, status.count(JobState::held));
}

std::string status_json(const Status& status, const std::string& run_dir) {
  Json json{{"name", status.name},
            {"run_dir", run_dir},
            {"state", status.state},
            {"daemon", nullptr},
            {"total", total_of(status.counts)},
            {"setbacks", status.setbacks},
            {"failed", jobs_json(status.failed)},
            {"held", jobs_json(status.held)},
            {"notices", status.notices}};
  if (status.daemon) json["daemon"] = {{"host", status.daemon->host}, {"pid", status.daemon->pid}};
  for (std::size_t i = 0; i < status.counts.size(); ++i)
    json["counts"][std::string(plan::kJobStateNames[i])] = status.counts.at(i);
  return dump_output(json);
}

std::optional<std::string> progress_line(const store::Event& event, const plan::Counts& counts) {
  constexpr std::string_view kQuiet[] = {"submitted", "retied", "empty_slot", "cancelled_slots", "reinstated"};
  if (std::ranges::find(kQuiet, event.kind) != std::end(kQuiet)) return std::nullopt;
  const auto total = std::to_string(total_of(counts));
  const auto done = counts[index_of(JobState::completed)] + counts[index_of(JobState::skipped)];
  return fmt::format("{} [{:>{}}/{}] {}{}{}", local_time(event.time), done, total.size(), total, event.job,
                     event.job.empty() ? "" : " ", event.text);
}

}  // namespace stint::report
