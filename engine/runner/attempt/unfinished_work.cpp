#include "engine/runner/attempt/unfinished_work.hpp"

#include <fmt/core.h>

#include "base/paths.hpp"

namespace stint::runner {

std::optional<journal::Ending> as_unfinished(const Launch& command, const Exit& exit, bool has_said_finished) {
  using journal::Ending;
  using journal::Outcome;
  if (exit.was_warned && (exit.status != 0 || !has_said_finished)) {
    return Ending{.outcome = Outcome::timeout,
                  .detail = "it stopped early, after the warning before its wall time",
                  .stopped_cleanly = exit.status == 0};
  }
  // What WARN_COMMAND did, such as making a stop file, may outlast its attempt and end a later one early.
  if (exit.status == 0 && !command.on_warning.empty() && !has_said_finished) {
    return Ending{.outcome = Outcome::invalid_output,
                  .detail =
                      "it exited 0 without stint_finished, which WARN_COMMAND calls for. See that the script undoes "
                      "an earlier warning"};
  }
  if (exit.has_cancelled_step && !has_said_finished) {
    return Ending{.outcome = Outcome::cancelled,
                  .detail = "one of its steps was cancelled, so its exit 0 counts only after stint_finished"};
  }
  if (!exit.failed_leftover.empty()) {
    return Ending{.outcome = Outcome::failed,
                  .detail = fmt::format("{}, which the script left running, exited with status {}",
                                        exit.failed_leftover, exit.status)};
  }
  if (exit.abandoned_result.empty()) return std::nullopt;
  return Ending{.outcome = Outcome::invalid_output,
                .detail = fmt::format("it exited 0, but a process that it left running still had {} open. Have the "
                                      "script end that process, or wait for it",
                                      exit.abandoned_result)};
}

bool may_be_helpers(const journal::FileRecord& file, const Exit& exit) {
  if (exit.helpers_wrote_until != 0 && file.modified_ns / 1'000'000 > exit.helpers_wrote_until - 5 * kSecond)
    return true;
  return !exit.helpers_files.empty() && exit.helpers_files.contains(real_path(file.path));
}

std::string words_on_helpers(const Exit& exit) {
  return fmt::format(
      "ended what the script left running, and took for a helper: {}. If it has work to finish, `wait` for it",
      join(Strings(exit.helpers.begin(), exit.helpers.end()), ", "));
}

}  // namespace stint::runner
