#include "engine/runner/attempt/trial_kill.hpp"

#include <fmt/core.h>

#include "engine/runner/tracking/write_log.hpp"

namespace stint::runner {

TrialKill::TrialKill(const AttemptFiles& attempt_files, const journal::JobRecord& history)
    : attempt_files_(attempt_files) {
  if (attempt_files.order.trial != Trial::killed) return;
  const auto kills = std::ranges::count_if(history.attempts, [](const journal::Attempt& attempt) {
    return attempt.ending && attempt.ending->outcome == journal::Outcome::timeout && attempt.ending->is_free;
  });
  if (kills >= kKillsOfEachJob) return;
  number_ = static_cast<int>(kills) + 1;
  const auto moments = words(host::read_file(plan()).value_or(""));
  if (number_ == 1 || moments.size() != 4) return;
  const auto at = 2 * static_cast<std::size_t>(number_ - 2);
  opening_ = parse_integer(moments[at]).value_or(0);
  after_ = parse_integer(moments[at + 1]).value_or(0);
}

host::Path TrialKill::folder() const {
  return journal::Aside{attempt_files_.order.aside_dir}.tracking(attempt_files_.order.job, attempt_files_.attempt);
}

host::Path TrialKill::plan() const { return attempt_files_.ledger.layout.helper(attempt_files_.order.job, 1, "kills"); }

void TrialKill::arm(Launch& script) {
  started_ = attempt_files_.machine.now();
  if (number_ == 0) return;
  script.is_over = [this] {
    return has_struck_ = (after_ > 0 && attempt_files_.machine.now() >= started_ + after_) ||
                         std::ranges::count(host::list_folder(folder()), STINT_HALT_FILE) > 0;
  };
}

// For each later kill, an opening and a time, of which one is 0.
void TrialKill::write_plan() const {
  const WriteLog log(folder());
  const auto count = std::ssize(log.openings);
  const auto size = [](const auto& opening) {
    return host::stamp_of(opening.first).value_or(host::FileStamp{}).size - opening.second;
  };
  const auto largest =
      log.openings.rend() - std::ranges::max_element(log.openings.rbegin(), log.openings.rend(), {}, size);
  const auto chunk = attempt_files_.order.chunk;
  const Time length = attempt_files_.machine.now() - started_;
  const bool goes_by_time = count == 0 || !log.blind.empty();
  host::write_file(plan(), goes_by_time ? fmt::format("0 {} 0 {}", length / 2 + 1, length * (6 + chunk % 3) / 9 + 1)
                                        : fmt::format("{} 0 {} 0", largest, 1 + count * (1 + (chunk - 1) % 3) / 4));
}

std::optional<journal::Ending> TrialKill::strike(const std::optional<journal::Ending>& ending) {
  if (number_ == 0 || (ending && !has_struck_)) return std::nullopt;
  if (number_ == 1) write_plan();
  std::string when = has_struck_ ? "in the middle of its script" : "as its script ended";
  // The library sees only that the job goes on to its next file, so this one is cut as an earlier kill would have.
  if (const auto openings = WriteLog(folder()).openings; opening_ > 0 && std::ssize(openings) >= opening_) {
    const auto& [path, from] = openings[static_cast<std::size_t>(opening_ - 1)];
    if (const auto now = host::stamp_of(path); now && now->size > from) {
      std::filesystem::resize_file(path, static_cast<std::uintmax_t>(from + (now->size - from) / 2));
      when = "while it wrote " + path;
    }
  }
  return journal::Ending{
      .outcome = journal::Outcome::timeout, .detail = "stint certify has killed it " + when, .is_free = true};
}

}  // namespace stint::runner
