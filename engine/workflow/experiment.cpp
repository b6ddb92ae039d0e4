#include "engine/workflow/experiment.hpp"

#include <algorithm>
#include <numeric>

#include "base/names.hpp"
#include "engine/workflow/limits.hpp"
#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

class ListExpander {
 public:
  explicit ListExpander(const Origin& where) : where_(where) {}

  Strings expand(std::string_view text) {
    for (text = trim(text); !text.empty(); text = trim(text)) {
      const auto end = std::min(text.find_first_of(" \t\n["), text.size());
      const auto word = text.substr(0, end);
      text.remove_prefix(end);
      if (!text.starts_with('[')) {
        add(std::string(word));
        continue;
      }
      const auto close = closing_bracket(text);
      const auto inside = text.substr(1, close - 1);
      text.remove_prefix(close + 1);
      if (!text.empty() && !contains(kBlanks, text.substr(0, 1))) {
        throw Fatal(where_, "\"{:.20}\" follows a ]. Only a prefix may stand beside brackets, as in fc[0-9].", text);
      }
      for (const auto& item : words(inside, " \t\n,")) add_item(word, item);
    }
    return std::move(names_);
  }

  [[nodiscard]] std::size_t closing_bracket(std::string_view text) const {
    int depth = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
      depth += text[i] == '[' ? 1 : text[i] == ']' ? -1 : 0;
      if (depth == 0) return i;
    }
    throw Fatal(where_, "a [ is never closed. Write a range as in fc[0-9].");
  }

 private:
  void add_item(std::string_view prefix, const std::string& item) {
    const auto ends = split(item, '-');
    const bool is_range = ends.size() == 2 && is_digits(ends[0]) && is_digits(ends[1]);
    if (!is_range) return add(fmt::format("{}{}", prefix, item));
    const auto first = parse_integer(ends[0]);
    const auto last = parse_integer(ends[1]);
    if (first && last && *last < *first)
      throw Fatal(where_, "the range {} runs backwards. Write the lower number first.", item);
    if (!first || !last || *last - *first >= limits::kAxisLength - std::ssize(names_)) too_long();
    for (std::int64_t i = 0; i <= *last - *first; ++i) add(fmt::format("{}{:0{}}", prefix, *first + i, ends[0].size()));
  }

  void add(std::string name) {
    bytes_ += name.size();
    if (std::ssize(names_) >= limits::kAxisLength || bytes_ > limits::kTreeBytes) too_long();
    names_.push_back(std::move(name));
  }

  [[noreturn]] void too_long() const {
    throw Fatal(where_, "this list is longer than the limit of {} names. Split the campaign.", limits::kAxisLength);
  }

  const Origin& where_;
  Strings names_;
  std::size_t bytes_ = 0;
};

Strings read_names(const Node* list, Diagnostics& diagnostics) {
  if (list == nullptr) return {};
  Strings parts;
  for (const auto* item : items_of(*list)) parts.push_back(read_text(item, diagnostics).value_or(""));
  return expand_list(join(parts, " "), list->where);
}

void report_repeat(const Strings& names, const Node* list, Diagnostics& diagnostics) {
  std::vector<std::string_view> sorted(names.begin(), names.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    diagnostics.error(list->where, "{} has {} twice. Remove one.", list->key, *twice);
  }
}

Calendar read_calendar(const Node* node, Diagnostics& diagnostics) {
  constexpr std::string_view kNames[] = {"standard",  "noleap",  "360_day", "all_leap", "julian", "proleptic_gregorian",
                                         "gregorian", "365_day", "366_day"};
  constexpr Calendar kCalendars[] = {Calendar::gregorian, Calendar::noleap, Calendar::days_360,
                                     Calendar::all_leap,  Calendar::julian, Calendar::gregorian,
                                     Calendar::gregorian, Calendar::noleap, Calendar::all_leap};
  return kCalendars[read_choice(node, kNames, diagnostics).value_or(0)];
}

// {FROM: 2020010100, TO: 2029123118, EVERY: 6h}
Strings dates_in_range(const Node& range, Calendar calendar) {
  constexpr std::pair<std::string_view, Unit> kUnits[] = {
      {"h", Unit::hour},      {"hour", Unit::hour}, {"d", Unit::day},    {"day", Unit::day},
      {"month", Unit::month}, {"y", Unit::year},    {"year", Unit::year}};
  const auto key = [&](std::string_view name) -> const Node& {
    if (range.get(name) != nullptr && range.children.size() == 3) return *range.get(name);
    throw Fatal(range.where,
                "a range of dates has the keys FROM, TO and EVERY, as in {{FROM: 20200101, TO: 20201231, EVERY: 6h}}. "
                "Give it those three.");
  };
  const auto date = [&](const Node& written) {
    if (const auto found = parse_date(calendar, trim(written.text))) return *found;
    throw Fatal(written.where, "\"{}\" is no date of this calendar. Write YYYYMMDD or YYYYMMDDhh.", written.text);
  };
  const auto [first, last] = std::pair(date(key("FROM")), date(key("TO")));
  if (last < first) throw Fatal(key("TO").where, "TO is before FROM. Write the earlier date first.");
  const auto every = lower(trim(key("EVERY").text));
  const auto digits = std::min(every.find_first_not_of("0123456789"), every.size());
  const auto count = digits < 7 ? parse_integer(every.substr(0, digits)).value_or(0) : 0;
  auto word = trim(std::string_view(every).substr(digits));
  if (word.size() > 2 && word.ends_with('s')) word.remove_suffix(1);
  const auto* unit = std::ranges::find(kUnits, word, [](const auto& each) { return each.first; });
  if (count == 0 || unit == std::end(kUnits))
    throw Fatal(key("EVERY").where,
                "EVERY is \"{}\". Write a number with its unit, such as 6h, 1d, 3 months or 1 year.",
                key("EVERY").text);

  Strings names;
  for (auto next = first; next <= last; next = add(calendar, first, count * std::ssize(names), unit->second)) {
    if (std::ssize(names) >= limits::kAxisLength)
      throw Fatal(range.where, "this range is longer than the limit of {} dates. Split the campaign.",
                  limits::kAxisLength);
    names.push_back(format_date(next, 12));
  }
  return names;
}

Strings read_date_names(const Node* list, Calendar calendar, Diagnostics& diagnostics) {
  const auto items = list != nullptr ? items_of(*list) : std::vector<const Node*>{};
  if (std::ranges::none_of(items, &Node::is_mapping)) return read_names(list, diagnostics);
  Strings names;
  for (const auto* item : items)
    std::ranges::move(item->is_mapping() ? dates_in_range(*item, calendar) : read_names(item, diagnostics),
                      std::back_inserter(names));
  return names;
}

void read_dates(const Node* list, Experiment& experiment, Diagnostics& diagnostics) {
  for (const auto& text : read_date_names(list, experiment.calendar, diagnostics)) {
    const auto date = parse_date(experiment.calendar, text);
    if (!date) {
      diagnostics.error(list->where,
                        "\"{}\" is no date of this calendar. Write YYYYMMDD or YYYY-MM-DD, with blanks between dates.",
                        text);
      break;
    }
    experiment.dates.push_back(*date);
    experiment.date_digits = std::max(experiment.date_digits, date->minute != 0 ? 12 : date->hour != 0 ? 10 : 8);
  }
  if (experiment.chunk_unit == Unit::hour) experiment.date_digits = std::max(experiment.date_digits, 10);
  for (const auto& date : experiment.dates) experiment.date_names.push_back(format_date(date, experiment.date_digits));
  report_repeat(experiment.date_names, list, diagnostics);
}

void read_chosen_members(const Node* list, Experiment& experiment, Diagnostics& diagnostics) {
  if (list == nullptr) return;
  std::set<std::string> chosen;
  for (const auto& name : expand_list(join(words_of(*list, ", \t\n"), " "), list->where)) chosen.insert(upper(name));
  if (chosen.empty()) return;
  auto unknown = chosen;
  for (const auto& member : experiment.members) {
    experiment.is_left_out.push_back(!chosen.contains(upper(member)));
    unknown.erase(upper(member));
  }
  if (!unknown.empty())
    diagnostics.error(list->where, "RUN_ONLY_MEMBERS names {}, which is no member. Correct it, or add it to MEMBERS.",
                      *unknown.begin());
}

void check_last_year(const Experiment& experiment, const Node* chunks, Diagnostics& diagnostics) {
  constexpr std::int64_t kPerYear[] = {8784, 366, 12, 1};
  if (!experiment.chunk_unit || experiment.dates.empty() || chunks == nullptr) return;
  const auto units = std::int64_t{experiment.last_chunk} * experiment.chunk_size;
  if (units > 10'000 * kPerYear[index_of(*experiment.chunk_unit)] ||
      add(experiment.calendar, std::ranges::max(experiment.dates), units, *experiment.chunk_unit) >
          Date{.year = 10'000}) {
    diagnostics.error(chunks->where,
                      "the last chunk ends after the limit, the year 9999. Lower NUMCHUNKS or CHUNKSIZE.");
  }
}

}  // namespace

Strings expand_list(std::string_view text, const Origin& where) {
  ListExpander expander(where);
  text = trim(text);
  // Brackets around the whole value mean nothing, unless they hold a range.
  if (text.starts_with('[') && expander.closing_bracket(text) == text.size() - 1 && contains(text.substr(1), "[")) {
    text = text.substr(1, text.size() - 2);
  }
  return expander.expand(text);
}

Span Experiment::chunk_span(int date, int chunk) const {
  const auto after = [&](std::int64_t chunks) {
    return add(calendar, dates.at(static_cast<std::size_t>(date)), chunks * chunk_size, chunk_unit.value_or(Unit::day));
  };
  return {after(chunk - 1), after(chunk)};
}

Experiment read_experiment(const Source& source, Diagnostics& diagnostics) {
  Experiment experiment;
  const auto* keys = read_mapping(source.tree.get("EXPERIMENT"), diagnostics);
  if (keys == nullptr) return experiment;
  experiment.calendar = read_calendar(keys->get("CALENDAR"), diagnostics);
  if (const auto unit = read_choice(keys->get("CHUNKSIZEUNIT"), kUnitNames, diagnostics))
    experiment.chunk_unit = static_cast<Unit>(*unit);
  // An Autosubmit experiment without chunks may write 0 for CHUNKSIZE, CHUNKINI and NUMCHUNKS.
  const int least = source.tree.get("CONFIG.AUTOSUBMIT_VERSION") != nullptr ? 0 : 1;
  experiment.chunk_size = read_integer(keys->get("CHUNKSIZE"), {least}, diagnostics).value_or(1);
  experiment.first_chunk =
      std::max(read_integer(keys->get("CHUNKINI"), {least, limits::kJobs}, diagnostics).value_or(1), 1);
  const auto* chunks = keys->get("NUMCHUNKS");
  if (least > 0 || keys->text_at("NUMCHUNKS") != "0")
    experiment.last_chunk = read_integer(chunks, {experiment.first_chunk, limits::kJobs}, diagnostics).value_or(0);
  read_dates(keys->get("DATELIST"), experiment, diagnostics);
  check_last_year(experiment, chunks, diagnostics);

  const auto* members = keys->get("MEMBERS");
  if (const auto* named = keys->get("MEMBERS_FROM")) {
    if (members != nullptr)
      diagnostics.error(members->key_where, "MEMBERS_FROM names the members already. Remove one of the two.");
    const auto* file = source.file(read_text(named, diagnostics).value_or(""));
    if (file == nullptr)
      throw Fatal(
          named->where,
          "MEMBERS_FROM names {}, which does not exist. Correct the path; it starts from the workflow's folder.",
          named->text);
    experiment.table = read_member_table(*file, diagnostics);
    experiment.members = std::move(experiment.table.members);
  } else {
    experiment.members = read_names(members, diagnostics);
    for (const auto& member : experiment.members) {
      if (!check_name(member, "a member", members->where, diagnostics)) break;
    }
    report_repeat(experiment.members, members, diagnostics);
  }
  if (!source.keeps_old_values) read_chosen_members(keys->get("RUN_ONLY_MEMBERS"), experiment, diagnostics);
  return experiment;
}

Date split_start(Calendar calendar, const Span& chunk, const Splitting& splitting, std::int64_t split) {
  constexpr std::int64_t kFarBeyondAnyChunk = 100'000'000;
  return add(calendar, chunk.start, std::min((split - 1) * splitting.size, kFarBeyondAnyChunk), splitting.unit);
}

std::int64_t split_count(Calendar calendar, const Span& chunk, const Splitting& splitting) {
  constexpr std::int64_t kLongest[] = {60, kMinutesPerDay, 31 * kMinutesPerDay, 366 * kMinutesPerDay};
  const auto minutes = to_minutes(calendar, chunk.end) - to_minutes(calendar, chunk.start);
  auto count = std::max<std::int64_t>(1, minutes / (kLongest[index_of(splitting.unit)] * splitting.size));
  while (split_start(calendar, chunk, splitting, count + 1) < chunk.end) ++count;
  return count;
}

}  // namespace stint::workflow
