#include "engine/runner/attempt/autosubmit_files.hpp"

#include <fmt/core.h>

namespace stint::runner {

// A link would lead nowhere once the log is packed.
void AutosubmitFiles::copy_log(int attempt, int fail_count) {
  const auto log = attempt_files_.ledger.layout.log(attempt_files_.order.job, attempt);
  if (!host::stamp_of(log)) return;
  // The copy takes this mode, and lies outside the run directory.
  std::filesystem::permissions(log, std::filesystem::perms::others_all, std::filesystem::perm_options::remove);
  for (const char* kind : {"out", "err"}) host::copy_whole(log, fmt::format("{}.cmd.{}.{}", stem_, kind, fail_count));
}

void AutosubmitFiles::start(const journal::JobRecord& history, Time started) {
  if (stem_.empty()) return;
  started_ = started;
  const auto& order = attempt_files_.order;
  const auto& layout = attempt_files_.ledger.layout;
  host::remove_file(stem_ + "_COMPLETED");
  // The runner of the last attempt may have been killed.
  const auto last = static_cast<int>(history.attempts.size());
  if (fail_count_ > 0 &&
      host::link_of(fmt::format("{}.cmd.out.{}", stem_, fail_count_ - 1)) == layout.log(order.job, last))
    copy_log(last, fail_count_ - 1);
  host::write_private_file(stem_ + ".cmd", join(order.script, std::to_string(fail_count_)));
  host::write_file(fmt::format("{}_STAT_{}", stem_, fail_count_), fmt::format("{}\n", started_ / kSecond),
                   host::Durability::cached);
  for (const char* kind : {"out", "err"}) {
    const auto name = fmt::format("{}.cmd.{}.{}", stem_, kind, fail_count_);
    host::remove_file(name);
    attempt_files_.machine.make_link(layout.log(order.job, attempt_files_.attempt), name);
  }
}

void AutosubmitFiles::end(bool is_completed) {
  if (started_ == 0) return;
  if (!is_completed) host::remove_file(stem_ + "_COMPLETED");
  copy_log(attempt_files_.attempt, fail_count_);
  host::write_file(fmt::format("{}_STAT_{}", stem_, fail_count_),
                   fmt::format("{}\n{}\n", started_ / kSecond, attempt_files_.machine.now() / kSecond),
                   host::Durability::cached);
  if (is_completed) host::write_file(stem_ + "_COMPLETED", "");
}

}  // namespace stint::runner
