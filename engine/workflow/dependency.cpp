#include "engine/workflow/dependency.hpp"

#include <algorithm>

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

constexpr std::array<std::string_view, kAxisCount> kToKeys{"DATES_TO", "MEMBERS_TO", "CHUNKS_TO", "SPLITS_TO"};
constexpr std::array<std::string_view, kAxisCount> kFromKeys{"DATES_FROM", "MEMBERS_FROM", "CHUNKS_FROM",
                                                             "SPLITS_FROM"};

std::optional<int> positive(std::string_view text) {
  const auto value = parse_integer(trim(text));
  if (!value || *value < 1 || *value > 1'000'000'000) return std::nullopt;
  return static_cast<int>(*value);
}

bool is_coordinate(const std::string& text, Axis axis) {
  if (axis == kMember) return text.find_first_of("[]:*% \t") == std::string::npos;
  if (axis == kDate) return text.find_first_not_of("0123456789-t") == std::string::npos;
  return text.empty() || is_digits(text) || text == "auto" || text == "last" || text == "-1";
}

std::optional<Item> parse_range(std::string_view text, Axis axis) {
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  auto ends = split(bracketed ? text.substr(1, text.size() - 2) : text, ':');
  for (auto& end : ends) end = trim(end);
  const auto step = ends.size() == 3 && !ends[2].empty() ? positive(ends[2]) : 1;
  const Item item{
      .first = ends[0], .last = ends[ends.size() > 1 ? 1 : 0], .step = step.value_or(1), .is_single = ends.size() == 1};
  if (ends.size() > 3 || !step || !is_coordinate(item.first, axis) || !is_coordinate(item.last, axis) ||
      (item.is_single && item.first.empty()))
    return std::nullopt;
  return item;
}

std::optional<Item> parse_item(const std::string& text, Axis axis) {
  if (text == "all") return Item{Item::Kind::all};
  if (text == "natural") return Item{Item::Kind::natural};
  if (text == "none") return Item{Item::Kind::none};
  const auto counted = [](Item::Kind kind, std::optional<int> count) {
    return count ? std::optional(Item{.kind = kind, .step = *count}) : std::nullopt;
  };
  if (axis == kSplit && text == "previous") return Item{Item::Kind::previous};
  if (axis == kSplit && text.starts_with("previous-")) return counted(Item::Kind::previous, positive(text.substr(9)));
  if (const auto star = text.find('*'); axis == kSplit && star != std::string::npos) {
    const auto group = trim(std::string_view(text).substr(star + 1), " \\");
    return counted(Item::Kind::star, group.empty() ? 0 : positive(group));
  }
  return parse_range(text, axis);
}

void read_status(const Node& written, Filter& filter, Diagnostics& diagnostics) {
  auto status = written;
  status.text = trim(written.text, " ?");
  filter.weak = filter.weak || contains(written.text, "?");
  if (const auto choice = read_choice(&status, kStatusNames, diagnostics)) filter.status = static_cast<Status>(*choice);
}

Quorum read_quorum(const Node& written, const Filter& filter, Diagnostics& diagnostics) {
  const auto text = trim(written.text);
  const bool is_share = text.ends_with('%');
  const int number = positive(text.substr(0, text.size() - (is_share ? 1 : 0))).value_or(0);
  if (number == 0 || (is_share && number > 100))
    diagnostics.error(written.where,
                      "QUORUM is \"{:.40}\". Write a whole number of parents, such as 8, or a share from 1% to 100%.",
                      template_text(written));
  if (filter.status.value_or(Status::completed) != Status::completed || filter.from_step)
    diagnostics.error(
        written.key_where,
        "QUORUM counts the parents that have completed, so it cannot go with STATUS or FROM_STEP. Remove one.");
  return is_share ? Quorum{.percent = number} : Quorum{.count = number};
}

void report_unknown_options(const Node& options, Diagnostics& diagnostics) {
  Strings known{"STATUS", "MIN_TRIGGER_STATUS", "FROM_STEP", "FAIL_OK", "OPTIONAL", "NAME", "QUORUM"};
  known.insert(known.end(), kToKeys.begin(), kToKeys.end());
  known.insert(known.end(), kFromKeys.begin(), kFromKeys.end());
  for (const auto& option : options.children) {
    if (std::ranges::find(known, option.key) != known.end()) continue;
    diagnostics.add(Severity::doubtful, option.key_where, "{} is no option of a dependency, and has no effect.{}",
                    option.key, suggestion(option.key, known));
  }
}

Filter read_filter(const Node& node, bool is_entry, Diagnostics& diagnostics) {
  Filter filter;
  const auto* options = read_mapping(&node, diagnostics);
  if (options == nullptr) return filter;
  report_unknown_options(*options, diagnostics);
  if (const auto* status = options->get("STATUS"); status != nullptr && is_entry) {
    read_status(*status, filter, diagnostics);
  } else if (status != nullptr) {
    diagnostics.warn(status->key_where, "STATUS has no effect inside a selector. Write MIN_TRIGGER_STATUS here.");
  }
  if (const auto* status = options->get("MIN_TRIGGER_STATUS")) read_status(*status, filter, diagnostics);
  filter.from_step = read_integer(options->get("FROM_STEP"), {0}, diagnostics);
  for (const char* key : {"FAIL_OK", "OPTIONAL"})
    filter.weak = read_switch(options->get(key), diagnostics).value_or(false) || filter.weak;

  if (const auto* quorum = options->get("QUORUM"))
    std::tie(filter.quorum, filter.weak) = std::pair(read_quorum(*quorum, filter, diagnostics), true);

  const Node* selectors = nullptr;
  for (const Axis axis : {kDate, kMember, kChunk, kSplit}) {
    if (const auto* to = options->get(kToKeys.at(axis)))
      filter.to.at(axis) = parse_selection(selection_text(*to), axis, to->where, diagnostics);
    const auto* from = read_mapping(options->get(kFromKeys.at(axis)), diagnostics);
    if (from == nullptr) continue;
    if (selectors != nullptr) {
      diagnostics.warn(from->key_where, "{} has no effect beside {}. Put it inside one of that key's selectors.",
                       from->key, selectors->key);
      continue;
    }
    selectors = from;
    filter.from = axis;
    for (const auto& selector : from->children) {
      filter.cases.push_back({parse_selection(selector.key, axis, selector.key_where, diagnostics),
                              read_filter(selector, false, diagnostics)});
    }
  }
  return filter;
}

}  // namespace

Selection parse_selection(std::string_view text, Axis axis, const Origin& where, Diagnostics& diagnostics) {
  Selection selection{.where = where};
  // "[1, 2]" in quotes is a list, not a range.
  if (text = trim(text); text.starts_with('[') && text.ends_with(']') && !contains(text, ":"))
    text = text.substr(1, text.size() - 2);
  for (const auto& word : words(text, ",")) {
    if (auto item = parse_item(lower(trim(word, "'\"")), axis)) {
      selection.items.push_back(std::move(*item));
    } else {
      diagnostics.error(where,
                        "\"{}\" selects nothing that can exist. Write values or ranges such as [2:10], with commas "
                        "between them, or all, natural or none.",
                        word);
    }
  }
  return selection;
}

std::vector<Dependency> read_dependencies(const Node& section, const Strings& section_names, Diagnostics& diagnostics) {
  std::vector<Dependency> dependencies;
  const auto* entries = section.get("DEPENDENCIES");
  if (entries == nullptr) return dependencies;
  for (const auto& entry : entries->children) {
    const bool weak = entry.key.ends_with('?');
    auto name = entry.key.substr(0, entry.key.size() - (weak ? 1 : 0));
    int offset = 0;
    // A section may itself be called POST-1.
    if (const auto sign = name.find_last_of("+-");
        sign != std::string::npos && std::ranges::find(section_names, name) == section_names.end()) {
      const auto digits = name.substr(sign + 1);
      if (is_digits(digits) && digits.size() < 10) {
        offset = static_cast<int>(parse_integer(digits).value_or(0)) * (name[sign] == '-' ? -1 : 1);
        name.resize(sign);
      }
    }
    const auto parent = std::ranges::find(section_names, name);
    if (parent == section_names.end()) {
      const auto hint =
          contains(name, ",") ? " Separate entries with blanks, not commas." : suggestion(name, section_names);
      diagnostics.add(Severity::doubtful, entry.key_where,
                      "{} depends on \"{}\", which is not a job. Define it under JOBS, or remove it.{}", section.key,
                      name, hint);
      continue;
    }
    dependencies.push_back({static_cast<std::size_t>(parent - section_names.begin()), offset,
                            read_filter(entry, true, diagnostics), entry.key_where});
    dependencies.back().filter.weak = dependencies.back().filter.weak || weak;
  }
  return dependencies;
}

}  // namespace stint::workflow
