#include "engine/runner/attempt/autosubmit_files.hpp"

#include <fmt/core.h>

namespace stint::runner {

// Replaces the links to an attempt's log by copies, since packing removes the log. False if the name no longer links to
// it.
bool AutosubmitFiles::copy_log(int attempt, int fail_count) {
  const auto log = attempt_files_.ledger.layout.log(attempt_files_.order.job, attempt);
  if (host::link_of(fmt::format("{}.cmd.out.{}", stem_, fail_count)) != log || !host::stamp_of(log)) return false;
  // The copy takes this mode, and lies outside the run directory.
  std::filesystem::permissions(log, std::filesystem::perms::others_all, std::filesystem::perm_options::remove);
  for (const char* kind : {"out", "err"}) host::copy_whole(log, fmt::format("{}.cmd.{}.{}", stem_, kind, fail_count));
  return true;
}

void AutosubmitFiles::start(const journal::JobRecord& history, Time started) {
  if (stem_.empty()) return;
  started_ = started;
  const auto& order = attempt_files_.order;
  const auto& layout = attempt_files_.ledger.layout;
  host::remove_file(stem_ + "_COMPLETED");
  // The runner of the last attempt may have been killed.
  if (fail_count_ > 0) copy_log(static_cast<int>(history.attempts.size()), fail_count_ - 1);
  host::write_private_file(stem_ + ".cmd", join(order.script, std::to_string(fail_count_)));
  host::write_file(fmt::format("{}_STAT_{}", stem_, fail_count_), fmt::format("{}\n", started_ / kSecond),
                   host::Durability::cached);
  for (const char* kind : {"out", "err"}) {
    const auto name = fmt::format("{}.cmd.{}.{}", stem_, kind, fail_count_);
    // It may be the only log of what Autosubmit ran.
    if (host::link_of(name).empty() && host::stamp_of(name)) host::move_aside(name, name + ".earlier");
    host::remove_file(name);
    attempt_files_.machine.make_link(layout.log(order.job, attempt_files_.attempt), name);
  }
}

void AutosubmitFiles::note_end() {
  if (!copy_log(attempt_files_.attempt, fail_count_)) return;
  host::write_file(fmt::format("{}_STAT_{}", stem_, fail_count_),
                   fmt::format("{}\n{}\n", started_ / kSecond, attempt_files_.machine.now() / kSecond),
                   host::Durability::cached);
}

void AutosubmitFiles::complete() {
  if (started_ == 0) return;
  note_end();
  has_marked_ = true;
  host::write_file(stem_ + "_COMPLETED", "");
}

void AutosubmitFiles::fail() {
  try {
    if (has_marked_) host::remove_file(stem_ + "_COMPLETED");
    if (started_ != 0) note_end();
  } catch (const std::runtime_error&) {  // A full disk, say, which may be why the attempt has failed.
    return;
  }
}

}  // namespace stint::runner
