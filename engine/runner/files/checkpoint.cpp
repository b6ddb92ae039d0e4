#include "engine/runner/files/checkpoint.hpp"

#include <set>

#include "base/paths.hpp"
#include "engine/runner/files/ownership.hpp"
#include "engine/runner/tracking/tracking.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

using journal::FileRecord;

host::Path checkpoint_folder(const AttemptFiles& attempt_files) { return attempt_files.kept_folder() / "checkpoint"; }

// With SEAL: auto, a call stands for all that the attempt has written and closed.
Files finished_and_new(const AttemptFiles& attempt_files, const journal::Checkpoint& checkpoint) {
  const auto open = attempt_files.machine.files_being_written();
  auto files = changed_since(checkpoint.unlisted, checkpoint.snapshot.files);
  std::erase_if(files, [&](const FileRecord& file) { return open.contains(real_path(file.path)); });
  attempt_files.hash(files);
  std::erase_if(files, [&](const FileRecord& file) { return !attempt_files.are_untouched({file}); });
  return files;
}

}  // namespace

void keep_checkpoint(AttemptFiles& attempt_files, const journal::Checkpoint& checkpoint, const Files& new_files) {
  auto& host = attempt_files.machine.host();
  const auto folder = checkpoint_folder(attempt_files);
  for (const auto& file : new_files) attempt_files.keep_copy(file, folder);
  if (!attempt_files.are_untouched(new_files)) {
    const auto standing = attempt_files.job_record().checkpoint.value_or(journal::Checkpoint{}).snapshot.files;
    for (const auto& file : new_files) {
      if (std::ranges::count(standing, file.sha256, &FileRecord::sha256) == 0) host.remove_file(folder / file.sha256);
    }
    throw InvalidOutput("a file changed while it was copied. Call stint_checkpoint only when the model has closed it.");
  }
  attempt_files.record(journal::Checkpointed{attempt_files.attempt, checkpoint});
  std::set<std::string> needed;
  for (const auto& file : checkpoint.snapshot.files) needed.insert(file.sha256);
  for (const auto& name : host.list_folder(folder)) {
    if (!needed.contains(name)) host.remove_file(folder / name);
  }
}

void add_checkpoint(AttemptFiles& attempt_files, const Strings& paths) {
  const auto attempt = attempt_files.job_record().attempt(attempt_files.attempt);
  const auto& before = attempt.before;
  if (!before)
    throw UserError("stint_checkpoint needs a SEAL in the job's section, or nothing could be rolled back to it.");
  Files files;
  for (const auto& path : paths) {
    auto found = attempt_files.matching({host::escape_glob(path)});
    if (found.empty() || path.ends_with('/')) found = attempt_files.matching({host::escape_glob(path) + "/"});
    if (found.empty()) throw UserError("stint_checkpoint: there is no file {}.", path);
    append(files, std::move(found));
  }
  if (const auto full = find_full_folder(attempt_files.machine, attempt_files.order))
    throw Failure("stint_checkpoint: the disk or quota of {} is full, so these files may be cut short.",
                  full->string());
  attempt_files.require_closed(files);
  attempt_files.hash_whole(files);

  auto checkpoint = attempt_files.job_record().checkpoint.value_or(journal::Checkpoint{});
  std::string hashes;
  for (const auto& file : files) hashes += file.sha256;
  const auto call = transfer::sha256_of_text(hashes).substr(0, 12);
  const bool is_progress = std::ranges::count(checkpoint.seen, call) == 0;
  if (is_progress) checkpoint.seen.push_back(call);
  auto tracking = before->tracked_from.empty()
                      ? std::nullopt
                      : std::optional<Tracking>(std::in_place, attempt_files, attempt, *before);
  const auto writes = tracking ? std::optional(tracking->writes) : std::nullopt;
  auto listed = attempt_files.matching(before->globs);
  append(listed, files);
  checkpoint.unlisted = Ownership(attempt_files, *before, writes).others_than(listed);
  if (attempt_files.order.files.seals_all) append(files, finished_and_new(attempt_files, checkpoint));
  // Earlier files stay part of the checkpoint unless the model has removed them.
  auto all = files;
  std::ranges::copy_if(checkpoint.snapshot.files, std::back_inserter(all),
                       [&](const FileRecord& file) { return attempt_files.look_at(file.path).has_value(); });
  checkpoint.snapshot = {by_path(std::move(all)), before->parents};
  checkpoint.resume = paths;
  checkpoint.absent.clear();
  for (const auto& file : before->files) {
    if (!file.sha256.empty() && !attempt_files.look_at(file.path)) checkpoint.absent.push_back(file.path);
  }
  if (tracking) std::ranges::move(tracking->removed_files(), std::back_inserter(checkpoint.absent));
  keep_checkpoint(attempt_files, checkpoint, files);
  if (is_progress) attempt_files.mark(attempt_files.attempt, journal::Mark::progressed);
}

std::optional<journal::Checkpoint> restore_checkpoint(AttemptFiles& attempt_files,
                                                      const std::vector<journal::SealRef>& parents) {
  auto checkpoint = attempt_files.job_record().checkpoint;
  if (!checkpoint) return std::nullopt;
  const auto is_restored = [&](const FileRecord& file) {
    return attempt_files.restore(file, checkpoint_folder(attempt_files));
  };
  // The model may delete what it no longer needs.
  const auto is_spoilt = [&](const FileRecord& file) {
    return attempt_files.look_at(file.path) && !attempt_files.are_untouched({file});
  };
  if (checkpoint->snapshot.parents != parents || std::ranges::any_of(checkpoint->earlier, is_spoilt) ||
      !std::ranges::all_of(attempt_files.damaged(checkpoint->snapshot.files), is_restored)) {
    attempt_files.say("the last checkpoint no longer holds, so the job starts from its beginning");
    attempt_files.record(journal::Checkpointed{attempt_files.attempt});
    return std::nullopt;
  }
  for (const auto& path : checkpoint->absent) attempt_files.quarantine(path);
  attempt_files.say("resuming from " + join(checkpoint->resume, " "));
  return checkpoint;
}

void drop_checkpoint(AttemptFiles& attempt_files) { attempt_files.remove_copies(checkpoint_folder(attempt_files)); }

}  // namespace stint::runner
