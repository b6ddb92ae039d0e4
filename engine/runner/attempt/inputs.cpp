#include "engine/runner/attempt/inputs.hpp"

#include <fmt/core.h>

#include "engine/journal/inputs.hpp"

namespace stint::runner {

Files record_inputs(AttemptFiles& attempt_files) {
  const auto& order = attempt_files.order;
  if (const auto missing = journal::missing_inputs(attempt_files.machine.host(), {{order.work_dir, order.files}}).at(0);
      !missing.empty())
    throw Failure("{}", missing);
  Files known;
  Files unread;
  std::map<std::string, std::string> old_hashes;
  for (auto& file : attempt_files.matching(order.files.inputs)) {
    if (!file.has_content()) continue;
    const auto seen = attempt_files.ledger.known_input(file.path);
    if (seen) file.sha256 = old_hashes[file.path] = seen->sha256;
    (seen && has_same_stamp(*seen, file) ? known : unread).push_back(std::move(file));
  }
  attempt_files.hash(unread);
  Strings changes;
  for (const auto& file : unread) {
    const auto& old = old_hashes[file.path];
    if (old.empty() || old == file.sha256) continue;
    changes.push_back(fmt::format("{} has changed during the campaign: its SHA-256 began {} and now begins {}",
                                  printable(replace_all(file.path, "\n", " ")), old.substr(0, 12),
                                  file.sha256.substr(0, 12)));
    attempt_files.say("warning: " + changes.back());
  }
  // The report comes first, since no later job would see the change.
  if (!changes.empty()) attempt_files.record(journal::InputsChanged{attempt_files.attempt, changes});
  for (const auto& file : unread) attempt_files.ledger.put_known_input(file);
  append(known, std::move(unread));
  return by_path(std::move(known));
}

}  // namespace stint::runner
