#include "engine/report/grid_text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace stint::report {
namespace {

namespace cell = plan::cell;

struct Look {
  char letter;
  const char* meaning;
  const char* colour;
};
constexpr Look kLooks[] = {{cell::kDone, "done", "32"},         {cell::kPartlyDone, "partly", "32"},
                           {cell::kRunning, "running", "1;36"}, {cell::kQueued, "queued", "34"},
                           {cell::kWaiting, "waiting", "2"},    {cell::kHeld, "held", "1;33"},
                           {cell::kFailed, "failed", "1;31"}};

std::size_t divide_up(std::size_t count, std::size_t by) { return (count + by - 1) / by; }

std::string coloured(std::string_view cells, const Screen& screen) {
  std::string text;
  while (!cells.empty()) {
    const auto run = cells.substr(0, cells.find_first_not_of(cells.front()));
    const auto* look = std::ranges::find(kLooks, run.front(), &Look::letter);
    text += screen.has_colour && look != std::end(kLooks) ? fmt::format("\x1b[{}m{}\x1b[0m", look->colour, run)
                                                          : std::string(run);
    cells.remove_prefix(run.size());
  }
  return text;
}

std::vector<plan::GridRow> merge_rows(const std::vector<plan::GridRow>& rows, std::size_t most) {
  const auto each = divide_up(rows.size(), most);
  std::vector<plan::GridRow> merged;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i % each == 0 || rows[i].first.empty()) {
      merged.push_back(rows[i]);
      continue;
    }
    auto& into = merged.back();
    into.last = rows[i].last;
    into.done += rows[i].done;
    into.total += rows[i].total;
    std::ranges::transform(into.cells, rows[i].cells, into.cells.begin(), cell::merge);
  }
  return merged;
}

std::string label_of(const plan::GridRow& row, bool is_alone) {
  constexpr std::size_t kLongest = 32;
  auto label = row.first.empty() ? (is_alone ? "all" : "shared") : row.first;
  if (row.last != row.first) {
    const auto date = row.first.substr(0, row.first.find('_') + 1);
    label += ".." + row.last.substr(row.last.starts_with(date) ? date.size() : 0);
  }
  return label.size() > kLongest ? "~" + label.substr(label.size() - kLongest + 1) : label;
}

}  // namespace

std::string grid_text(std::vector<plan::GridRow> rows, const Strings& columns, const Screen& screen) {
  if (rows.empty() || columns.empty()) return {};
  if (screen.rows) rows = merge_rows(rows, static_cast<std::size_t>(std::max(*screen.rows - 3, 5)));
  const bool by_chunk = is_digits(columns.front());
  const std::string_view title = by_chunk ? "chunk" : "";
  auto indent = title.size();
  for (const auto& row : rows) indent = std::max(indent, label_of(row, rows.size() == 1).size());
  const auto room = static_cast<std::size_t>(std::max(screen.columns - static_cast<int>(indent) - 7, 10));
  const auto merged = divide_up(columns.size(), room);
  const auto count = divide_up(columns.size(), merged);
  const auto longest = std::ranges::max(columns, {}, &std::string::size).size();
  const auto width = std::min(room / count, by_chunk ? 3 : longest + 1);

  std::string ruler;
  const std::size_t stride = width > longest ? 1 : by_chunk && width * 5 > longest + 1 ? 5 : 10;
  for (std::size_t i = 0; i < count && (by_chunk || stride == 1); i += stride) {
    if (i * width + columns[i * merged].size() > room) break;
    ruler.resize(i * width, ' ');
    ruler += columns[i * merged];
  }
  auto text = ruler.empty() ? fmt::format("Columns: {}\n", join(columns, " "))
                            : fmt::format("{:{}} {}\n", title, indent, ruler);
  std::string used;
  for (const auto& row : rows) {
    std::string cells;
    for (std::size_t i = 0; i < row.cells.size(); i += merged) {
      char shown = row.cells[i];
      for (const char each : std::string_view(row.cells).substr(i + 1, merged - 1)) shown = cell::merge(shown, each);
      if (std::ranges::count(used, shown) == 0) used += shown;
      for (std::size_t at = 0; at < width; ++at) cells += by_chunk || width == 1 || at + 1 < width ? shown : ' ';
    }
    text += fmt::format("{:{}} {} {:3}%\n", label_of(row, rows.size() == 1), indent, coloured(cells, screen),
                        row.done * 100 / std::max<std::int64_t>(row.total, 1));
  }
  Strings key;
  for (const auto& look : kLooks) {
    if (std::ranges::count(used, look.letter) > 0)
      key.push_back(fmt::format("{} {}", coloured({&look.letter, 1}, screen), look.meaning));
  }
  return text + join(key, "  ") + '\n';
}

}  // namespace stint::report
