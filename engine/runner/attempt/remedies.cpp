#include "engine/runner/attempt/remedies.hpp"

#include <ranges>

#include "base/pattern.hpp"

namespace stint::runner {
namespace {

// The patterns that earlier attempts have ended with, newest first.
Strings remedies_so_far(const journal::JobRecord& history) {
  Strings matches;
  for (const auto& attempt : std::views::reverse(history.since_last_seal())) {
    if (attempt.has_new_budget) break;
    if (attempt.ending && !attempt.ending->remedy.empty()) matches.push_back(attempt.ending->remedy);
  }
  return matches;
}

}  // namespace

const journal::Remedy* remedy_in_force(const journal::Order& order, const journal::JobRecord& history) {
  // A retry after a question may only finish a seal, of work that was done under the remedy.
  for (const auto& attempt : std::views::reverse(history.since_last_seal())) {
    if (attempt.was_reset || (attempt.has_new_budget && !(attempt.ending && attempt.ending->is_question))) break;
    if (!attempt.ending || attempt.ending->remedy.empty()) continue;
    const auto found = std::ranges::find(order.remedies, attempt.ending->remedy, &journal::Remedy::match);
    return found != order.remedies.end() ? &*found : nullptr;
  }
  return nullptr;
}

void choose_remedy(const AttemptFiles& attempt_files, const journal::JobRecord& history, journal::Ending& ending) {
  using journal::Outcome;
  constexpr std::int64_t kMostBytes = 4 << 20;
  const auto& order = attempt_files.order;
  const auto outcome = ending.outcome;
  if (order.remedies.empty() || ending.is_free || ending.is_hopeless ||
      (outcome != Outcome::failed && outcome != Outcome::invalid_output && outcome != Outcome::stalled &&
       outcome != Outcome::out_of_memory))
    return;
  auto& host = attempt_files.machine.host();
  const auto log = attempt_files.ledger.layout.log(order.job, attempt_files.attempt);
  const auto size = host.stamp_of(log).value_or(host::FileStamp{}).size;
  auto lines = split(
      replace_all(host.read_part(log, std::max<std::int64_t>(size - kMostBytes, 0), kMostBytes), {"\0", 1}, " "), '\n');
  // stint's own lines quote the pattern and the script.
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("stint: "); });
  const auto used = remedies_so_far(history);
  for (const auto& remedy : order.remedies) {
    if (!Pattern(remedy.match).is_in_any(lines)) continue;
    const auto count = std::ranges::count(used, remedy.match);
    if (count >= remedy.tries) {
      ending.detail += fmt::format("; the remedy for \"{}\" has had its {}", remedy.match,
                                   remedy.tries == 1 ? "one try" : fmt::format("{} tries", remedy.tries));
      continue;
    }
    ending.remedy = remedy.match;
    ending.detail += fmt::format("; its log matches \"{}\", so it gets that remedy (try {} of {})", remedy.match,
                                 count + 1, remedy.tries);
    return;
  }
}

Strings changes_of(const journal::Remedy& remedy) {
  auto changes = remedy.values;
  if (!remedy.command.empty()) changes.push_back(remedy.command);
  return changes;
}

bool has_checkpoint_under_remedy(const journal::JobRecord& history) {
  for (const auto& attempt : std::views::reverse(history.since_last_seal())) {
    if (attempt.ending && !attempt.ending->remedy.empty()) break;
    if (attempt.has_progressed || attempt.has_continued) return history.checkpoint.has_value();
  }
  return false;
}

}  // namespace stint::runner
