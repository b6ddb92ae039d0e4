#include "engine/report/timesheet.hpp"

#include <numeric>

#include "base/names.hpp"
#include "engine/journal/journal.hpp"
#include "host/files.hpp"

namespace stint::report {
namespace {

using journal::Outcome;

struct Entry {
  std::string name;
  Shift shift;
  bool has_progressed = false;
  JobId job = 0;
};

Entry entry_of(const store::AttemptRow& row) {
  return {row.job,
          {.number = row.number,
           .outcome = enum_named<Outcome>(journal::kOutcomeNames, row.outcome).value_or(Outcome::lost),
           .cores = row.cores,
           .charged = row.charged_cores(),
           .queued = row.queued > 0 ? std::min(row.queued, row.started) : row.started,
           .started = row.started,
           .ended = row.started + row.duration()},
          row.has_progressed};
}

Time until_last_checkpoint(const Entry& entry, const journal::Layout& layout) {
  host::LocalHost host;
  const Time after =
      journal::Journal(host, layout).read(entry.name).attempt(entry.shift.number).progressed - entry.shift.started;
  return after > 0 ? std::min(after, entry.shift.duration()) : entry.shift.duration();
}

Time kept_time(const Entry& entry, std::span<const Shift> known, const journal::Layout& layout) {
  if (entry.shift.outcome == Outcome::completed || entry.shift.outcome == Outcome::continued)
    return entry.shift.duration();
  if (!entry.has_progressed || entry.shift.outcome == Outcome::running) return 0;
  const auto same = std::ranges::find(known, entry.shift.number, &Shift::number);
  return same != known.end() && same->kept > 0 ? same->kept : until_last_checkpoint(entry, layout);
}

}  // namespace

Timesheet::Timesheet(const graph::Graph& graph, store::Store& store, const journal::Layout& layout,
                     const Timesheet* earlier)
    : first_(std::size_t{graph.size()} + 2), idle_core_ms_(parse_integer(store.fact("idle")).value_or(0)) {
  std::vector<Entry> entries;
  store.for_each_attempt([&](const store::AttemptRow& row) { entries.push_back(entry_of(row)); });
  for (auto& entry : entries) {
    entry.job = graph.find(entry.name).value_or(graph.size());
    const bool may_be_known = earlier != nullptr && entry.job < graph.size();
    entry.shift.kept = kept_time(entry, may_be_known ? earlier->of(entry.job) : std::span<const Shift>(), layout);
    ++first_[entry.job + 1];
  }
  std::partial_sum(first_.begin(), first_.end(), first_.begin());
  shifts_.resize(entries.size());
  auto next = first_;
  for (const auto& entry : entries) shifts_[next[entry.job]++] = entry.shift;
}

}  // namespace stint::report
