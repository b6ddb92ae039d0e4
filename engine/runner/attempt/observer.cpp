#include "engine/runner/attempt/observer.hpp"

#include <fmt/core.h>

#include "base/paths.hpp"
#include "engine/journal/lineage.hpp"
#include "engine/runner/tracking/tracking.hpp"
#include "engine/runner/tracking/writers.hpp"

namespace stint::runner {

journal::Snapshot Observer::start(const Files& sealed_inputs, std::int64_t halt_after) {
  const auto& order = attempt_files_.order;
  bool is_in_sight = false;
  if (order.files.is_tracked && !order.script.empty() && attempt_files_.machine.can_track()) {
    if (attempt_files_.attempt > 1)
      attempt_files_.folders() = CampaignFolders(order);  // A rollback may have restored links.
    const auto previous = previous_writes(attempt_files_);
    preload =
        prepare_preload(attempt_files_, attempt_files_.folders(), previous.value_or(journal::Writes{}), halt_after)
            .value_or(Preload{});
    is_in_sight = previous && previous->blind.empty() && !preload.variables.empty();
    if (preload.variables.empty() && order.files.seals_all)
      throw Failure("SEAL: auto needs a library in {}, whose path must have no blank or colon, and room on its disk.",
                    attempt_files_.ledger.layout.root.string());
    if (preload.variables.empty())
      tell("a job in a run directory with a blank or colon in its path, or on a full disk,");
  }
  before_ = workspace_.snapshot_before(sealed_inputs, is_in_sight);
  if (!preload.variables.empty())
    before_.tracked_from = fmt::format("{}{}", kTrackedFromStart, attempt_files_.folders().real_aside_dir().string());
  return before_;
}

void Observer::tell(const std::string& what_is_unseen) const {
  if (!attempt_files_.order.files.has_files()) return;
  attempt_files_.say(
      fmt::format("what {} writes cannot be seen, so only globs and times tell its files", what_is_unseen));
  attempt_files_.ledger.post(
      {.slot = claim_.slot,
       .notice = "stint cannot see all that some jobs write, as with a static program or a container; their logs say "
                 "which. Only those of such a program's files that SEAL lists are sealed and rolled back."});
}

Strings Observer::written() const {
  return Tracking(attempt_files_, {.number = attempt_files_.attempt, .claim = claim_}, before_).writes.paths;
}

bool Observer::may_have_steps() const {
  const auto& order = attempt_files_.order;
  return preload.variables.empty() ||
         WriteLog(journal::Aside{order.aside_dir}.tracking(order.job, attempt_files_.attempt)).may_have_steps();
}

bool Observer::has_made_all_its_files() const {
  if (preload.variables.empty()) return false;
  const auto& order = attempt_files_.order;
  const WriteLog log(journal::Aside{order.aside_dir}.tracking(order.job, attempt_files_.attempt));
  return log.blind.empty() && std::ranges::all_of(log.paths, [](const auto& each) {
           return each.second.kind != kNew || inode_at(each.first);
         });
}

// A job that changes a file which an ancestor has sealed seals it anew, so that the path goes by its newest writer.
Files Observer::renewed(const std::map<std::string, Time>& changed, const Files& sealed) const {
  journal::Lineage lineage(attempt_files_.ledger, attempt_files_.order.parents);
  Files files;
  for (const auto& [path, since] : changed) {
    const auto* own = find_file(sealed, path);
    const auto* input = find_file(workspace_.verified, path);
    const auto version =
        (own != nullptr && !own->is_auto) || input != nullptr ? std::nullopt : lineage.last_version(path, since);
    const auto* old = version ? &version->file : input;
    auto file = old != nullptr && (own == nullptr || (own->is_auto && !old->is_auto)) ? attempt_files_.look_at(path)
                                                                                      : std::nullopt;
    // An ancestor's file that is now empty or truncated is damage, and is not sealed anew.
    if (!file ||
        (own == nullptr && file->has_content() && (file->size == 0 || attempt_files_.machine.defect_of(path, {}))))
      continue;
    file->is_restart = file->is_retained = old->is_restart;
    file->is_state = old->is_state;
    file->is_auto = old->is_auto;
    files.push_back(std::move(*file));
  }
  return files;
}

Files Observer::finish() {
  if (preload.variables.empty()) return workspace_.made_since(before_, writes);
  Tracking tracking(attempt_files_, {.number = attempt_files_.attempt, .claim = claim_}, before_);
  writes = tracking.writes;
  auto made = workspace_.made_since(before_, writes);
  tracking.writes.blind = writes.value_or(journal::Writes{}).blind;
  auto files = renewed(tracking.changed_files(), made);
  append(files, std::move(made));
  files = by_path(std::move(files));
  if (attempt_files_.order.files.has_files()) tracking.keep_originals_for(files, workspace_.verified);
  if (!tracking.writes.blind.empty()) tell(tracking.writes.blind);
  for (auto& file : files) {
    const auto* old = find_file(workspace_.verified, file.path);
    if (old != nullptr && has_same_stamp(*old, file) && tracking.writes.blind.empty()) file.sha256 = old->sha256;
    const auto* original = find_file(tracking.writes.originals, file.path);
    file.has_grown = file.has_grown || (original != nullptr && original->has_grown);
  }
  writes = std::move(tracking.writes);
  return files;
}

void Observer::tidy_up(const journal::JobRecord& history) const {
  const auto& order = attempt_files_.order;
  for (const auto& attempt : history.since_last_seal()) remove_logs(attempt_files_, attempt.number);
  if (!writes) return;
  remove_logs(attempt_files_, attempt_files_.attempt);
  if (!order.next.empty()) return;
  // At a lane's end, drop its lists of writers if its jobs have changed only each other's files. Nobody will read them.
  const auto is_handed_on = [&](const journal::FileRecord& file) {
    const auto* input = find_file(workspace_.verified, file.path);
    return input != nullptr && !input->is_auto && input->modified_ns == file.modified_ns;
  };
  if (order.lane != order.job && !order.files.seals_all && writes->shared.empty() && writes->young.empty() &&
      std::ranges::all_of(writes->originals, is_handed_on))
    forget_lane(attempt_files_, writes->originals);
}

}  // namespace stint::runner
