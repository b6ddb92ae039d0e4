#include "engine/runner/slot/patience.hpp"

#include <algorithm>
#include <csignal>

namespace stint::runner {

std::optional<Time> patience_with(const Signs& signs, Time script_duration) {
  const bool lacks_results = signs.holds_result || (signs.lists_results && !signs.has_all_results);
  if (signs.is_active_and_last || (signs.is_active && (lacks_results || !(signs.lists_results || signs.only_overlaps))))
    return std::nullopt;
  if (signs.is_active) return std::max(60 * kSecond, script_duration / 10);
  return (lacks_results ? 120 : !signs.lists_results && signs.writes ? 30 : 10) * kSecond;
}

bool has_failed(const Leftover& leftover, ResultsUse use) {
  constexpr int kBySignal = 128;
  if (leftover.status == 0 || leftover.status == kBySignal + SIGPIPE) return false;
  // As a filter of the script's output, it has only found nothing.
  if (leftover.status == 1 && leftover.program.ends_with("grep")) return false;
  // A `kill` in the script's last line.
  if (leftover.after_script < kMoment && (leftover.was_signalled || !leftover.was_started_last)) return false;
  // Some helpers take a while to die of that `kill`. srun gives its ranks half a minute.
  const bool has_got_term = leftover.was_signalled && leftover.status == kBySignal + SIGTERM;
  const bool is_killed_monitor = leftover.overlaps && leftover.status > kBySignal && use == ResultsUse::done;
  if (leftover.after_script > (is_killed_monitor ? 35 : 5) * kSecond || (leftover.was_started_last && !has_got_term))
    return true;
  return use == ResultsUse::in_use || (use == ResultsUse::unknown && leftover.status <= kBySignal);
}

}  // namespace stint::runner
