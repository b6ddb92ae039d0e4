#include "engine/runner/slot/patience.hpp"

#include <algorithm>
#include <csignal>

namespace stint::runner {

std::optional<Time> patience_with(const Signs& signs, Time script_duration) {
  if (signs.is_active_and_last || (signs.is_active && (!signs.has_all_results || signs.holds_result)))
    return std::nullopt;
  Time patience = 10 * kSecond;
  if (!signs.lists_results && signs.holds_file) patience = 30 * kSecond;
  if (signs.holds_result || (signs.lists_results && !signs.has_all_results)) patience = 120 * kSecond;
  return signs.is_active ? std::max(60 * kSecond, script_duration / 10) : patience;
}

bool has_failed(const Leftover& leftover, bool were_results_in_use) {
  constexpr int kBySignal = 128;
  if (leftover.status == 0 || leftover.status == kBySignal + SIGPIPE) return false;
  // A `kill` in the script's last line; or grep as a filter of its output, which has found nothing.
  if (leftover.after_script < kMoment && (leftover.was_signalled || leftover.status == 1)) return false;
  // Some helpers, srun among them, take a while to obey that `kill`.
  return leftover.status <= kBySignal || leftover.after_script > 5 * kSecond || leftover.was_started_last ||
         were_results_in_use;
}

}  // namespace stint::runner
