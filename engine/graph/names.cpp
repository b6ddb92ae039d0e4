// From a job's name back to its id, without a table of all names.
#include <algorithm>

#include "engine/graph/graph.hpp"

namespace stint::graph {
namespace {

std::optional<int> position_of(std::string_view name, const Strings& names,
                               std::unordered_map<std::string_view, int>& index) {
  if (index.empty()) {
    for (std::size_t i = 0; i < names.size(); ++i) index.emplace(names[i], i);
  }
  const auto found = index.find(name);
  return found == index.end() ? std::nullopt : std::optional(found->second);
}

// Cuts "12_" off the end of "fc0_12_".
bool take_number(std::string_view& prefix, int& number) {
  if (prefix.size() < 2) return false;
  const auto start = prefix.rfind('_', prefix.size() - 2) + 1;
  const auto digits = prefix.substr(start, prefix.size() - 1 - start);
  prefix = prefix.substr(0, start);
  if (!is_digits(digits) || digits.size() > 9 || digits[0] == '0') return false;
  number = static_cast<int>(parse_integer(digits).value_or(0));
  return true;
}

bool ends_with_section(std::string_view name, std::string_view section) {
  return name.ends_with(section) && (name.size() == section.size() || name[name.size() - section.size() - 1] == '_');
}

}  // namespace

std::optional<JobId> Graph::find_in(std::size_t section, std::string_view prefix) const {
  const auto& keys = workflow_->sections[section];
  const auto& experiment = workflow_->experiment;
  Place place{.section = section};
  if (keys.splits != 0 && !take_number(prefix, place.split)) return std::nullopt;
  if (keys.has_axis[workflow::kChunk] && !take_number(prefix, place.chunk)) return std::nullopt;
  // A member's name may hold underscores, so it is what the other parts leave.
  const auto take_name = [&](std::size_t length, const Strings& names, auto& index, int& position) {
    const auto found = length < prefix.size() ? position_of(prefix.substr(0, length), names, index) : std::nullopt;
    if (found) prefix.remove_prefix(length + 1);
    position = found.value_or(Place::kNone);
    return found.has_value();
  };
  if (keys.has_axis[workflow::kDate] &&
      !take_name(prefix.find('_'), experiment.date_names, date_positions_, place.date))
    return std::nullopt;
  if (keys.has_axis[workflow::kMember] &&
      !take_name(prefix.size() - 1, experiment.members, member_positions_, place.member))
    return std::nullopt;
  const auto laid_out = prefix.empty() ? layouts_[section].id_of(place) : std::nullopt;
  if (!laid_out || laid_out_as_.empty()) return laid_out;
  const auto found = std::ranges::lower_bound(laid_out_as_, *laid_out);
  if (found == laid_out_as_.end() || *found != *laid_out) return std::nullopt;
  return static_cast<JobId>(found - laid_out_as_.begin());
}

std::optional<JobId> Graph::find(std::string_view name) const {
  for (std::size_t section = 0; section < layouts_.size(); ++section) {
    const auto& suffix = workflow_->sections[section].name;
    if (!ends_with_section(name, suffix)) continue;
    if (const auto job = find_in(section, name.substr(0, name.size() - suffix.size()))) return job;
  }
  return std::nullopt;
}

// State is kept by name, so chunk 1 of SIM and a member's 1_SIM must not both exist.
void Graph::check_names(workflow::Diagnostics& diagnostics) const {
  std::unordered_map<std::string_view, std::size_t> sections;
  for (std::size_t s = 0; s < layouts_.size(); ++s) sections.emplace(workflow_->sections[s].name, s);
  for (std::size_t s = 0; s < layouts_.size(); ++s) {
    const auto& longer = workflow_->sections[s];
    for (auto cut = longer.name.find('_'); cut != std::string::npos; cut = longer.name.find('_', cut + 1)) {
      const auto shorter = sections.find(std::string_view(longer.name).substr(cut + 1));
      for (JobId job = section_begin(s); shorter != sections.end() && job < section_end(s); ++job) {
        const auto own = name(job);
        if (!find_in(shorter->second, std::string_view(own).substr(0, own.size() - shorter->first.size()))) continue;
        return diagnostics.error(longer.keys->key_where,
                                 "{} and {} both have a job called {}. Rename one of the sections.", longer.name,
                                 shorter->first, own);
      }
    }
  }
}

}  // namespace stint::graph
