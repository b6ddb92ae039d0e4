#include "engine/report/status.hpp"

#include <algorithm>
#include <numeric>

#include "base/json.hpp"
#include "base/names.hpp"
#include "base/size.hpp"
#include "engine/report/table.hpp"

namespace stint::report {
namespace {

using plan::JobState;

constexpr int kMostListed = 10;

std::int64_t total_of(const plan::Counts& counts) {
  return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
}

std::string wrapped(std::string_view line, const Screen& screen, std::string_view first = "",
                    std::string_view later = "  ") {
  std::string text;
  for (auto indent = first; !line.empty(); indent = later) {
    const auto room = static_cast<std::size_t>(std::max(screen.columns, 40)) - indent.size();
    auto end = line.size() <= room ? line.size() : line.rfind(' ', room);
    // A command is left in one piece, to be copied.
    if (const auto command = line.find(": stint ");
        command != std::string_view::npos && end > command && end < line.size())
      end = command + 1;
    if (end == std::string_view::npos) end = line.find(' ');
    if (line.starts_with("stint ")) end = line.size();
    text += fmt::format("{}{}\n", indent, trim(line.substr(0, end)));
    line = trim(line.substr(std::min(end, line.size())));
  }
  return text;
}

std::string listing(std::string_view title, const std::vector<store::JobRow>& jobs, std::int64_t count,
                    const Screen& screen) {
  if (jobs.empty()) return {};
  const auto shown = std::span(jobs).first(std::min<std::size_t>(jobs.size(), screen.rows ? 3 : jobs.size()));
  std::vector<Strings> rows;
  for (const auto& job : shown) rows.push_back({job.name, replace_all(printable(job.note), "\n", " ")});
  auto text = fmt::format("\n{}:\n", title);
  for (const auto& line : words(format_table(rows), "\n")) text += wrapped(line, screen, "  ", "    ");
  const auto more = count - std::ssize(shown);
  return more > 0 ? text + fmt::format("  and {} more\n", more) : text;
}

std::string running_text(const Status& status, const Screen& screen) {
  if (status.running.empty()) return {};
  Strings names;
  for (const auto& job : std::span(status.running).first(std::min<std::size_t>(status.running.size(), 3)))
    names.push_back(job.name);
  const auto more = status.count(JobState::running) - std::ssize(names);
  return wrapped(fmt::format("Running: {}{}", join(names, " "), more > 0 ? fmt::format(" and {} more", more) : ""),
                 screen);
}

std::string outlook_text(const Status& status) {
  std::string text;
  if (status.last_completion && status.state != "completed") {
    text = fmt::format("{}% done. The last job completed {} ago.\n",
                       status.done() * 100 / std::max<std::int64_t>(status.total(), 1),
                       spoken_duration(std::max<Time>(status.now - *status.last_completion, 0)));
  }
  if (const auto left = status.time_left()) {
    const bool is_hindered = status.count(JobState::failed) + status.count(JobState::held) > 0 || !status.daemon;
    const auto range = status.forecast.value_or(plan::Forecast{});
    text += fmt::format("Forecast: {} more ({} to {}){}\n", spoken_duration(*left), spoken_duration(range.least),
                        spoken_duration(range.most),
                        is_hindered ? ", if nothing stays failed, held or stopped."
                                    : fmt::format(", until {:.16}.", local_time(status.now + *left)));
  }
  if (const auto& disk = status.disk)
    text += fmt::format("Disk: {} of {}; the chunks under way bring it to {}.\n", size_text(disk->used),
                        size_text(disk->budget), size_text(disk->peak));
  if (status.core_hours > 0 || status.budget) {
    text += fmt::format("Cost: {}{} core-hours", hours_text(status.core_hours),
                        status.budget ? " of " + hours_text(*status.budget) : "");
    const auto completed = static_cast<double>(status.count(JobState::completed));
    if (status.time_left())
      text += fmt::format("; about {} by the end",
                          hours_text(status.core_hours * (1 + static_cast<double>(status.total() - status.done()) /
                                                                  std::max(completed, 1.0))));
    text += ".\n";
  }
  return text;
}

std::optional<plan::Forecast> read_forecast(store::Store& store, const Status& status) {
  const auto numbers = words(store.fact("forecast"));
  if (numbers.size() != 4 || (status.state != "running" && status.state != "stopped")) return std::nullopt;
  const auto at = [&](std::size_t i) { return parse_integer(numbers[i]).value_or(0); };
  // The stored forecast counts down only while a job runs, and by at most 90%, so that it never reaches zero.
  const Time passed = status.running.empty() ? 0 : std::clamp<Time>(status.now - at(0), 0, at(2) * 9 / 10);
  return plan::Forecast{std::max<Time>(at(1) - passed, 0), at(2) - passed, at(3) - passed};
}

// Says why no job is running. A notice that explains it moves from the notices to `standstill`.
void explain_standstill(store::Store& store, Status& status) {
  constexpr Time kOrdinaryPause = 300 * kSecond;
  if (status.state != "running" || status.count(JobState::running) > 0) return;
  const auto first_of = [&](std::initializer_list<const char*> topics) {
    for (const char* topic : topics) {
      if (const auto found = store.facts_starting(topic); !found.empty()) return found.begin()->second;
    }
    return std::string();
  };
  auto why = first_of({"notice:stuck:", "notice:sbatch:"});
  if (!why.empty()) status.forecast.reset();
  if (why.empty()) why = first_of({"notice:link:", "notice:squeue", "notice:awaited:"});
  if (why.empty() && status.now - status.last_completion.value_or(0) > kOrdinaryPause) {
    for (const auto& slot : store.slots()) {
      if (why.empty() && !slot.reason.empty() && slot.reason != "None")
        why = fmt::format("Slurm has yet to start job {}, for the reason {}.", slot.scheduler_id, slot.reason);
    }
  }
  if (why.empty()) return;
  std::erase(status.notices, why);
  status.notices.insert(status.notices.begin(), status.standstill = "Nothing runs. " + why);
}

Json jobs_json(const std::vector<store::JobRow>& jobs) {
  auto list = Json::array();
  for (const auto& job : jobs) list.push_back({{"name", job.name}, {"note", job.note}});
  return list;
}

}  // namespace

std::int64_t Status::total() const { return total_of(counts); }

std::optional<Time> Status::time_left() const { return forecast ? std::optional(forecast->likely) : std::nullopt; }

Status read_status(store::Store& store, std::optional<Daemon> daemon, Time now) {
  constexpr int kPaceWindow = 2000;
  Status status{.name = store.fact("name"),
                .state = store.fact("state"),
                .daemon = std::move(daemon),
                .setbacks = store.outcome_counts(),
                .running = store.jobs_in_state("running", kMostListed),
                .failed = store.jobs_in_state("failed", kMostListed),
                .held = store.jobs_in_state("held", kMostListed),
                .columns = words(store.fact("columns")),
                .now = now};
  for (const auto& [number, row] : store.facts_starting("grid:")) status.grid.push_back(plan::GridRow::load(row));
  const auto hours = [&](const char* fact) -> std::optional<double> {
    const auto milliseconds = parse_integer(store.fact(fact));
    return milliseconds ? std::optional(static_cast<double>(*milliseconds) / kHour) : std::nullopt;
  };
  status.core_hours = hours("spent").value_or(0);
  status.budget = hours("budget");
  const auto bytes = [&](const char* fact) { return parse_integer(store.fact(fact)).value_or(0); };
  if (bytes("disk_budget") > 0)
    status.disk = Status::Disk{bytes("disk_used"), bytes("disk_peak"), bytes("disk_budget")};
  const auto pace = store.pace(kPaceWindow);
  if (pace.jobs > 0) status.last_completion = pace.last_end;
  if (pace.jobs > 0 && pace.last_end > pace.first_start)
    status.jobs_per_hour =
        static_cast<double>(pace.jobs) * kHour / static_cast<double>(pace.last_end - pace.first_start);
  if (status.state.empty() || status.state == "running") status.state = status.daemon ? "running" : "stopped";
  for (const auto& [word, count] : store.facts_starting("count:")) {
    if (const auto state = enum_named<JobState>(plan::kJobStateNames, word))
      status.counts.at(index_of(*state)) = parse_integer(count).value_or(0);
  }
  if (auto left_out = store.fact("left_out"); !left_out.empty()) status.notices.push_back(std::move(left_out));
  if (const auto count = parse_integer(store.fact("not_needed")))
    status.notices.push_back(fmt::format("UNTIL has ended {} early, so {} not needed.",
                                         count_of(std::ssize(store.facts_starting("until:")), "chain"),
                                         count == 1 ? "1 job is" : fmt::format("{} jobs are", *count)));
  if (status.state == "completed" || status.state == "failed") return status;
  status.forecast = read_forecast(store, status);
  for (const auto& [section, text] : store.facts_starting("wait:")) status.notices.push_back(text);
  for (const auto& [topic, text] : store.facts_starting("notice:")) status.notices.push_back(text);
  explain_standstill(store, status);
  return status;
}

std::string hours_text(double hours) { return fmt::format("{:.{}f}", hours, hours < 1 ? 3 : hours < 100 ? 1 : 0); }

std::string counts_text(const plan::Counts& counts) {
  Strings parts;
  for (const auto state : {JobState::completed, JobState::skipped, JobState::failed, JobState::held, JobState::running,
                           JobState::queued, JobState::waiting}) {
    if (const auto count = counts.at(index_of(state)); count > 0)
      parts.push_back(fmt::format("{} {}", count, plan::kJobStateNames[index_of(state)]));
  }
  return join(parts, ", ");
}

std::string status_text(const Status& status, const std::string& run_dir, Screen screen) {
  auto head = fmt::format("{}: {}", status.name, status.state);
  if (status.daemon) head += fmt::format(" (daemon {} on {})", status.daemon->pid, status.daemon->host);
  if (status.state == "stopped")
    head += fmt::format(". No daemon is running; to go on: stint run {}", shell_quote(run_dir));
  head = wrapped(head, screen) + wrapped(printable(status.standstill), screen) +
         wrapped(fmt::format("{}: {}", count_of(status.total(), "job"), counts_text(status.counts)), screen) +
         outlook_text(status);
  Strings setbacks;
  for (const auto& [outcome, count] : status.setbacks) setbacks.push_back(fmt::format("{} {}", count, outcome));
  if (!setbacks.empty()) head += wrapped("Attempts that did not complete: " + join(setbacks, ", "), screen);
  for (const auto& notice : status.notices) {
    if (notice != status.standstill) head += wrapped(printable(notice), screen);
  }
  head += running_text(status, screen);
  auto foot = listing("Failed", status.failed, status.count(JobState::failed), screen) +
              listing("Held", status.held, status.count(JobState::held), screen);
  if (!status.failed.empty())
    foot += wrapped(
        fmt::format("For a failure's log: stint why {} {}", shell_quote(run_dir), status.failed.front().name), screen);
  if (screen.rows) *screen.rows -= static_cast<int>(std::ranges::count(head + foot, '\n')) + 2;
  return head + '\n' + grid_text(status.grid, status.columns, screen) + foot;
}

Json status_json(const Status& status, const std::string& run_dir) {
  const auto time_or_null = [](std::optional<Time> time) { return time ? Json(iso_time(*time)) : Json(); };
  Json json{{"name", status.name},
            {"run_dir", run_dir},
            {"state", status.state},
            {"daemon", nullptr},
            {"total", status.total()},
            {"setbacks", status.setbacks},
            {"failed", jobs_json(status.failed)},
            {"held", jobs_json(status.held)},
            {"notices", status.notices},
            {"last_completion", time_or_null(status.last_completion)},
            {"forecast", nullptr},
            {"standstill", status.standstill.empty() ? Json() : Json(status.standstill)},
            {"core_hours", status.core_hours},
            {"budget", status.budget ? Json(*status.budget) : Json()},
            {"grid", {{"columns", status.columns}, {"rows", Json::array()}}}};
  json["disk"] = status.disk
                     ? Json{{"used", status.disk->used}, {"peak", status.disk->peak}, {"budget", status.disk->budget}}
                     : Json();
  if (status.daemon) json["daemon"] = {{"host", status.daemon->host}, {"pid", status.daemon->pid}};
  for (std::size_t i = 0; i < status.counts.size(); ++i)
    json["counts"][std::string(plan::kJobStateNames[i])] = status.counts.at(i);
  if (const auto left = status.time_left())
    json["forecast"] = {{"seconds_left", *left / kSecond},
                        {"least_seconds", status.forecast.value_or(plan::Forecast{}).least / kSecond},
                        {"most_seconds", status.forecast.value_or(plan::Forecast{}).most / kSecond},
                        {"ends", iso_time(status.now + *left)},
                        {"jobs_per_hour", status.jobs_per_hour.value_or(0)}};
  for (const auto& row : status.grid)
    json["grid"]["rows"].push_back(
        {{"first", row.first}, {"last", row.last}, {"done", row.done}, {"total", row.total}, {"cells", row.cells}});
  return json;
}

std::optional<std::string> progress_line(const store::Event& event, const plan::Counts& counts) {
  constexpr std::string_view kQuiet[] = {"submitted",  "retied", "empty_slot",    "cancelled_slots",
                                         "reinstated", "ended",  "daemon_stopped"};
  if (std::ranges::find(kQuiet, event.kind) != std::end(kQuiet)) return std::nullopt;
  const auto total = std::to_string(total_of(counts));
  const auto done = counts[index_of(JobState::completed)] + counts[index_of(JobState::skipped)];
  return fmt::format("{} [{:>{}}/{}] {}{}{}", local_time(event.time), done, total.size(), total, event.job,
                     event.job.empty() ? "" : " ", event.text);
}

}  // namespace stint::report
