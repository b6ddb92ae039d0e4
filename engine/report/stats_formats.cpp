#include "engine/report/stats_formats.hpp"

#include <cmath>

#include "base/names.hpp"
#include "engine/report/table.hpp"

namespace stint::report {
namespace {

using Number = std::optional<double>;

double seconds(Time span) { return static_cast<double>(span) / kSecond; }

Number if_queued(const Figures& figures, Time span) {
  return figures.queue.attempts > 0 ? Number(seconds(span)) : std::nullopt;
}

// The fields of JSON and the columns of CSV.
std::vector<std::pair<const char*, Number>> fields_of(const Figures& of) {
  return {{"jobs", of.jobs},
          {"completed", of.completed},
          {"attempts", of.queue.attempts},
          {"simulated_years", of.simulated_years},
          {"sypd", of.speed.sypd()},
          {"asypd", of.speed.asypd()},
          {"core_hours_per_year", of.speed.core_hours_per_year()},
          {"actual_core_hours_per_year", of.actual_core_hours_per_year()},
          {"run_hours", of.spent.hours()},
          {"core_hours", of.spent.core_hours()},
          {"lost_hours", of.lost.hours()},
          {"lost_core_hours", of.lost.core_hours()},
          {"queue_seconds", seconds(of.queue.total)},
          {"median_queue_seconds", if_queued(of, of.queue.median)},
          {"longest_queue_seconds", if_queued(of, of.queue.longest)}};
}

Json number_json(Number number) {
  if (!number) return nullptr;
  return *number == std::floor(*number) ? Json(static_cast<std::int64_t>(*number)) : Json(*number);
}

Json figures_json(const Figures& figures) {
  Json json{{"name", figures.name}, {"lost", Json::object()}};
  for (const auto& [name, value] : fields_of(figures)) json[name] = number_json(value);
  for (const auto& [kind, cost] : figures.losses) {
    json["lost"][std::string(kind)] = {
        {"attempts", cost.attempts}, {"hours", cost.hours()}, {"core_hours", cost.core_hours()}};
  }
  return json;
}

// As WALLCLOCK takes it.
std::string wallclock(std::int64_t length) {
  const auto whole = clock_duration(length);
  return length % 60 == 0 ? whole.substr(0, whole.size() - 3) : whole;
}

// Three digits, or all of those before the point.
std::string shown(Number number) {
  if (!number || *number <= 0) return "-";
  return fmt::format("{:.{}f}", *number, std::clamp(2 - static_cast<int>(std::floor(std::log10(*number))), 0, 6));
}

std::string shown_span(Time span) {
  return span > 0 && span < 10 * kSecond ? fmt::format("{:.1f} s", seconds(span)) : spoken_duration(span);
}

// Jobs that no scheduler accounts for have no cores, so a campaign of only those is told in run time.
class Text {
 public:
  explicit Text(const Stats& stats) : stats_(stats), total_(stats.total), has_cores_(total_.spent.core_ms > 0) {}

  [[nodiscard]] std::string summary() const {
    auto text = fmt::format("{}: {} of {} completed, in {}\n", total_.name, total_.completed,
                            count_of(total_.jobs, "job"), count_of(total_.queue.attempts, "attempt"));
    if (total_.queue.attempts == 0) return text;
    std::vector<Strings> rows;
    if (total_.simulated_years > 0)
      rows.push_back(
          {"Simulated", fmt::format("{} years, by {}", shown(total_.simulated_years), join(stats_.model, " + "))});
    if (const auto sypd = total_.speed.sypd()) {
      rows.push_back({"Speed", fmt::format("{} SYPD; {} actual SYPD, with queues and failures", shown(sypd),
                                           shown(total_.speed.asypd()))});
    }
    if (total_.spent.time > 0) {
      rows.push_back(
          {"Cost", fmt::format("{} {}, {}", amount(total_.spent), has_cores_ ? "core-hours" : "of run time",
                               total_.lost.attempts > 0 ? share(total_.lost) + " of it lost" : "none of it lost")});
    }
    if (stats_.legs > 0)
      rows.push_back({"Legs", count_of(stats_.legs, "attempt") + " ended with stint_continue, and lost nothing"});
    if (stats_.idle.core_ms > 0)
      rows.push_back({"Idle", shown(stats_.idle.core_hours()) + " core-hours more, in slots with nothing to run"});
    if (const auto each = total_.speed.core_hours_per_year()) {
      rows.push_back({"Per year", fmt::format("{} core-hours; {} with losses and all sections", shown(each),
                                              shown(total_.actual_core_hours_per_year()))});
    }
    if (total_.queue.total > 0) {
      rows.push_back({"Queue", fmt::format("median {}, longest {}", shown_span(total_.queue.median),
                                           shown_span(total_.queue.longest))});
    }
    return text + format_table(rows, "  ");
  }

  [[nodiscard]] std::string table(const char* title, const std::vector<Figures>& all) const {
    std::vector<Strings> rows{
        {title, "DONE", "YEARS", "SYPD", "ASYPD", "CH/YEAR", has_cores_ ? "CORE-H" : "RAN", "LOST", "QUEUE"}};
    for (const auto& of : all) {
      rows.push_back({of.name, fmt::format("{}/{}", of.completed, of.jobs), shown(of.simulated_years),
                      shown(of.speed.sypd()), shown(of.speed.asypd()), shown(of.speed.core_hours_per_year()),
                      amount(of.spent), amount(of.lost), of.queue.total > 0 ? shown_span(of.queue.median) : "-"});
    }
    for (auto column = std::ssize(rows.front()) - 1; column > 1; --column) {
      if (!std::all_of(rows.begin() + 1, rows.end(), [&](const Strings& row) { return row.begin()[column] == "-"; }))
        continue;
      for (auto& row : rows) row.erase(row.begin() + column);
    }
    return '\n' + format_table(rows);
  }

  [[nodiscard]] std::string losses() const {
    std::vector<Strings> rows{{"LOST TO", "ATTEMPTS", has_cores_ ? "CORE-H" : "RAN", "OF ALL"}};
    for (const auto& [kind, cost] : total_.losses)
      rows.push_back({std::string(kind), std::to_string(cost.attempts), amount(cost), share(cost)});
    return rows.size() > 1 ? '\n' + format_table(rows) : "";
  }

  [[nodiscard]] std::string remedies() const {
    std::vector<Strings> rows{{"REMEDIED", "MATCH", "WITH"}};
    for (const auto& [job, match, changes] : stats_.remedied)
      rows.push_back({job, printable(match), replace_all(printable(changes), "\n", " ")});
    return rows.size() > 1 ? '\n' + format_table(rows) : "";
  }

  [[nodiscard]] std::string wall_times() const {
    std::vector<Strings> rows{{"WALL TIME", "JOBS", "MEDIAN", "LONGEST", "ASKED", "SUGGESTED"}};
    for (const auto& wall : stats_.wall_times) {
      rows.push_back({wall.section, std::to_string(wall.measured), shown_span(wall.median), shown_span(wall.longest),
                      wallclock(wall.asked_seconds), wallclock(wall.suggested_seconds)});
    }
    return rows.size() > 1 ? '\n' + format_table(rows) : "";
  }

 private:
  [[nodiscard]] std::string amount(const Cost& cost) const {
    return has_cores_ ? shown(cost.core_hours()) : cost.time > 0 ? shown_span(cost.time) : "-";
  }

  [[nodiscard]] std::string share(const Cost& cost) const {
    const auto weight = [&](const Cost& of) { return static_cast<double>(has_cores_ ? of.core_ms : of.time); };
    return fmt::format("{:.1f}%", 100 * weight(cost) / std::max(weight(total_.spent), 1.0));
  }

  const Stats& stats_;
  const Figures& total_;
  bool has_cores_;
};

Strings loss_kinds() {
  Strings kinds(std::begin(journal::kOutcomeNames) + 2, std::end(journal::kOutcomeNames));
  std::erase(kinds, journal::kOutcomeNames[index_of(journal::Outcome::continued)]);
  kinds.emplace_back(kRedone);
  return kinds;
}

std::string csv_row(std::string_view by, const Figures& figures, const WallTime* wall) {
  const auto cell = [](Number number) { return number ? fmt::format(",{:.10g}", *number) : ","; };
  auto row = fmt::format("{},{}", by, csv_name(figures.name));
  for (const auto& [name, value] : fields_of(figures)) row += cell(value);
  for (const auto& kind : loss_kinds()) {
    const auto loss = figures.losses.find(kind);
    row += cell(loss == figures.losses.end() ? 0 : loss->second.core_hours());
  }
  if (wall == nullptr) return row + ",,,,\n";
  return row + cell(seconds(wall->median)) + cell(seconds(wall->longest)) +
         fmt::format(",{},{}\n", wall->asked_seconds, wall->suggested_seconds);
}

}  // namespace

std::string stats_text(const Stats& stats, Breakdown by) {
  constexpr std::size_t kMostMembersUnasked = 24;
  const Text parts(stats);
  auto text = parts.summary();
  if (by != Breakdown::member) text += parts.table("SECTION", stats.sections);
  if (by == Breakdown::both && stats.members.size() > kMostMembersUnasked) {
    text += "\n--by member gives the same for each member.\n";
  } else if (by == Breakdown::member || (by == Breakdown::both && stats.members.size() > 1)) {
    text += parts.table("MEMBER", stats.members);
  }
  text += parts.losses() + parts.remedies() + (by == Breakdown::member ? "" : parts.wall_times());
  for (const auto& advice : stats.advice) text += "\n" + advice + "\n";
  return text;
}

std::string stats_csv(const Stats& stats, Breakdown by) {
  std::string text = "by,name";
  for (const auto& [name, value] : fields_of(stats.total)) text += fmt::format(",{}", name);
  for (const auto& kind : loss_kinds()) text += ",lost_core_hours_" + kind;
  text += ",median_run_seconds,longest_run_seconds,asked_seconds,suggested_seconds\n";
  if (by == Breakdown::both) text += csv_row("total", stats.total, nullptr);
  for (const auto& section : by == Breakdown::member ? std::span<const Figures>() : stats.sections) {
    const auto wall = std::ranges::find(stats.wall_times, section.name, &WallTime::section);
    text += csv_row("section", section, wall == stats.wall_times.end() ? nullptr : &*wall);
  }
  for (const auto& member : by == Breakdown::section ? std::span<const Figures>() : stats.members)
    text += csv_row("member", member, nullptr);
  return text;
}

Json stats_json(const Stats& stats, Breakdown by) {
  Json json{{"model", stats.model}, {"total", figures_json(stats.total)}, {"wall_times", Json::array()}};
  json["idle_core_hours"] = number_json(stats.idle.core_hours());
  json["legs"] = stats.legs;
  json["advice"] = stats.advice;
  json["remedied"] = Json::array();
  for (const auto& [job, match, changes] : stats.remedied)
    json["remedied"].push_back({{"job", job}, {"match", match}, {"changes", changes}});
  const auto add_all = [&](const char* key, const std::vector<Figures>& all) {
    auto& list = json[key] = Json::array();
    for (const auto& figures : all) list.push_back(figures_json(figures));
  };
  if (by != Breakdown::member) add_all("sections", stats.sections);
  if (by != Breakdown::section) add_all("members", stats.members);
  for (const auto& wall : stats.wall_times) {
    json["wall_times"].push_back({{"section", wall.section},
                                  {"jobs", wall.measured},
                                  {"median_run_seconds", seconds(wall.median)},
                                  {"longest_run_seconds", seconds(wall.longest)},
                                  {"asked_seconds", wall.asked_seconds},
                                  {"suggested_seconds", wall.suggested_seconds},
                                  {"suggested", wallclock(wall.suggested_seconds)}});
  }
  return json;
}

}  // namespace stint::report
