#include "engine/workflow/templates/date_variables.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace stint::workflow {
namespace {

// The times of one job that has a date.
struct Times {
  const Experiment& experiment;
  const Section& section;
  Place place;

  [[nodiscard]] Date start() const { return experiment.dates.at(static_cast<std::size_t>(place.date)); }
  [[nodiscard]] Span chunk() const { return experiment.chunk_span(place.date, std::max(place.chunk, 1)); }
  [[nodiscard]] Span last_chunk() const {
    return experiment.chunk_span(place.date, std::max(experiment.last_chunk, 1));
  }

  [[nodiscard]] Span split() const {
    const auto whole = chunk();
    const auto edge = [&](int split) {
      return std::min(split_start(experiment.calendar, whole, section.splitting, split), whole.end);
    };
    return {edge(place.split), place.split == place.splits ? whole.end : edge(place.split + 1)};
  }

  [[nodiscard]] Date last_inside(const Span& span, std::optional<Unit> unit) const {
    return add(experiment.calendar, span.end, -1, unit == Unit::hour ? Unit::hour : Unit::day);
  }

  [[nodiscard]] std::string days(const Date& from, const Date& to) const {
    return std::to_string((to_minutes(experiment.calendar, to) - to_minutes(experiment.calendar, from)) /
                          kMinutesPerDay);
  }

  [[nodiscard]] std::string text(const Date& date) const { return format_date(date, experiment.date_digits); }
};

enum class Needs { date, chunk, split };

struct Variable {
  Needs needs;
  std::function<std::string(const Times&)> value;
};

using DateTable = std::map<std::string, Variable, std::less<>>;

void add_with_parts(DateTable& table, const std::string& stem, Needs needs, Date (*date)(const Times&)) {
  table[stem + "_DATE"] = {needs, [=](const Times& t) { return t.text(date(t)); }};
  table[stem + "_YEAR"] = {needs, [=](const Times& t) { return std::to_string(date(t).year); }};
  table[stem + "_MONTH"] = {needs, [=](const Times& t) { return fmt::format("{:02}", date(t).month); }};
  table[stem + "_DAY"] = {needs, [=](const Times& t) { return fmt::format("{:02}", date(t).day); }};
  table[stem + "_HOUR"] = {needs, [=](const Times& t) { return fmt::format("{:02}", date(t).hour); }};
}

DateTable make_table() {
  DateTable table{
      {"SDATE", {Needs::date, [](const Times& t) { return t.text(t.start()); }}},
      {"DAY_BEFORE",
       {Needs::date, [](const Times& t) { return t.text(add(t.experiment.calendar, t.start(), -1, Unit::day)); }}},
      {"CHUNK_END_DATE_LAST", {Needs::chunk, [](const Times& t) { return t.text(t.last_chunk().end); }}},
      {"LDATE",
       {Needs::chunk, [](const Times& t) { return t.text(t.last_inside(t.last_chunk(), t.experiment.chunk_unit)); }}},
      {"RUN_DAYS", {Needs::chunk, [](const Times& t) { return t.days(t.chunk().start, t.chunk().end); }}},
      {"PREV", {Needs::chunk, [](const Times& t) { return t.days(t.start(), t.chunk().start); }}},
      {"CHUNK_END_IN_DAYS", {Needs::chunk, [](const Times& t) { return t.days(t.start(), t.chunk().end); }}}};
  add_with_parts(table, "CHUNK_START", Needs::chunk, [](const Times& t) { return t.chunk().start; });
  add_with_parts(table, "CHUNK_END", Needs::chunk, [](const Times& t) { return t.chunk().end; });
  add_with_parts(table, "CHUNK_SECOND_TO_LAST", Needs::chunk,
                 [](const Times& t) { return t.last_inside(t.chunk(), t.experiment.chunk_unit); });
  add_with_parts(table, "SPLIT_START", Needs::split, [](const Times& t) { return t.split().start; });
  add_with_parts(table, "SPLIT_END", Needs::split, [](const Times& t) { return t.split().end; });
  add_with_parts(table, "SPLIT_SECOND_TO_LAST", Needs::split,
                 [](const Times& t) { return t.last_inside(t.split(), t.section.splitting.unit); });
  return table;
}

const DateTable& table() {
  static const DateTable instance = make_table();
  return instance;
}

}  // namespace

std::optional<std::string> date_variable(const Workflow& workflow, const Place& place, const std::string& name) {
  const auto found = table().find(name);
  if (found == table().end()) return std::nullopt;
  const auto& [needs, value] = found->second;
  if (needs == Needs::split && place.split == Place::kNone) return std::nullopt;
  if (place.date == Place::kNone) return "";
  if (needs != Needs::date && !workflow.experiment.chunk_unit) return std::nullopt;
  return value({workflow.experiment, workflow.sections[place.section], place});
}

Strings date_variable_names() {
  Strings names;
  for (const auto& [name, variable] : table()) names.push_back(name);
  return names;
}

}  // namespace stint::workflow
