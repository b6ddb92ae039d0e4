#include "engine/report/changes.hpp"

#include <algorithm>

namespace stint::report {
namespace {

// It looks a little ahead for the next pair of equal lines, which suits the small edits that a reload is for.
std::string differing_lines(const Strings& before, const Strings& after) {
  constexpr std::size_t kFurthest = 200;
  std::string text;
  for (std::size_t old = 0, now = 0; old < before.size() || now < after.size(); ++old, ++now) {
    const auto next_equal = [&] {
      for (std::size_t distance = 0; distance < kFurthest; ++distance) {
        for (std::size_t i = old, j = now + distance; i <= old + distance; ++i, --j) {
          if (i < before.size() && j < after.size() && before[i] == after[j]) return std::pair(i, j);
        }
      }
      return std::pair(before.size(), after.size());
    };
    const auto [old_end, now_end] = next_equal();
    for (; old < old_end; ++old) text += fmt::format("  {:3} - {}\n", old + 1, before[old]);
    for (; now < now_end; ++now) text += fmt::format("  {:3} + {}\n", now + 1, after[now]);
  }
  return text;
}

}  // namespace

std::string change_text(const workflow::Change& change) {
  const auto lines = [](const std::optional<std::string>& text) { return text ? split(*text, '\n') : Strings{}; };
  if (change.is_file && !change.after) return printable(change.name + ": gone\n");
  if (change.is_file || lines(change.before).size() > 1 || lines(change.after).size() > 1)
    return printable(fmt::format("{}:\n{}", change.name, differing_lines(lines(change.before), lines(change.after))));
  const auto shown = [](const std::optional<std::string>& text) {
    return !text ? "(not set)" : text->empty() ? "(set)" : *text;
  };
  return printable(fmt::format("{}: {} -> {}\n", change.name, shown(change.before), shown(change.after)));
}

std::string jobs_by_section(const graph::Graph& graph, const std::vector<graph::JobId>& jobs) {
  std::map<std::size_t, std::int64_t> counts;
  for (const auto job : jobs) ++counts[graph.section_of(job)];
  Strings parts;
  for (const auto& [section, count] : counts)
    parts.push_back(fmt::format("{} {}", count, graph.workflow().sections[section].name));
  return count_of(std::ssize(jobs), "job") + (parts.empty() ? "" : fmt::format(" ({})", join(parts, ", ")));
}

}  // namespace stint::report
