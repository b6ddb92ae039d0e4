#include "engine/runner/inputs.hpp"

#include <fmt/core.h>

#include "engine/records/inputs.hpp"

namespace stint::runner {

Files record_inputs(Keeper& keeper) {
  const auto& order = keeper.order;
  if (const auto missing = records::missing_inputs(keeper.site.host(), {{order.work_dir, order.files}}).at(0);
      !missing.empty())
    throw Failure("{}", missing);
  Files known;
  Files unread;
  std::map<std::string, std::string> old_hashes;
  for (auto& file : keeper.matching(order.files.inputs)) {
    if (!file.has_content()) continue;
    const auto seen = keeper.ledger.known_input(file.path);
    if (seen) file.sha256 = old_hashes[file.path] = seen->sha256;
    (seen && has_same_stamp(*seen, file) ? known : unread).push_back(std::move(file));
  }
  keeper.hash(unread);
  Strings changes;
  for (const auto& file : unread) {
    const auto& old = old_hashes[file.path];
    if (old.empty() || old == file.sha256) continue;
    changes.push_back(fmt::format("{} has changed during the campaign: its SHA-256 began {} and now begins {}",
                                  printable(replace_all(file.path, "\n", " ")), old.substr(0, 12),
                                  file.sha256.substr(0, 12)));
    keeper.say("warning: " + changes.back());
  }
  // The report comes first, since no later job would see the change.
  if (!changes.empty()) keeper.record(records::InputsChanged{keeper.attempt, changes});
  for (const auto& file : unread) keeper.ledger.put_known_input(file);
  append(known, std::move(unread));
  return by_path(std::move(known));
}

}  // namespace stint::runner
