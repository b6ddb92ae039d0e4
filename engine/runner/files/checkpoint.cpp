#include "engine/runner/files/checkpoint.hpp"

#include <set>

#include "base/paths.hpp"
#include "engine/runner/files/own_checkpoints.hpp"
#include "engine/runner/files/ownership.hpp"
#include "engine/runner/files/workspace.hpp"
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

journal::Snapshot before_of(const journal::Attempt& attempt) {
  if (!attempt.before)
    throw UserError("stint_checkpoint needs a SEAL in the job's section, or nothing could be rolled back to it.");
  return *attempt.before;
}

// The job's checkpoint while files are added to it.
class Draft {
  AttemptFiles& attempt_files_;
  const journal::JobRecord record_ = attempt_files_.job_record();

 public:
  explicit Draft(AttemptFiles& attempt_files) : attempt_files_(attempt_files) {}

  // Whether these hashed files differ from those of each call before.
  bool is_progress(const Files& files) {
    std::string hashes;
    for (const auto& file : files) hashes += file.sha256;
    const auto call = transfer::sha256_of_text(hashes).substr(0, 12);
    const bool is_new = std::ranges::count(checkpoint.seen, call) == 0;
    if (is_new) checkpoint.seen.push_back(call);
    return is_new;
  }

  void keep(const Files& files, Strings resume) {
    // Earlier files stay part of the checkpoint unless the model has removed them.
    auto all = files;
    std::ranges::copy_if(checkpoint.snapshot.files, std::back_inserter(all),
                         [&](const FileRecord& file) { return attempt_files_.look_at(file.path).has_value(); });
    checkpoint.snapshot = {by_path(std::move(all)), before.parents};
    checkpoint.resume = std::move(resume);
    checkpoint.absent.clear();
    for (const auto& file : before.files) {
      if (!file.sha256.empty() && !attempt_files_.look_at(file.path)) checkpoint.absent.push_back(file.path);
    }
    if (tracking) std::ranges::move(tracking->removed_files(), std::back_inserter(checkpoint.absent));
    keep_checkpoint(attempt_files_, checkpoint, files);
  }

  const journal::Snapshot before = before_of(record_.attempt(attempt_files_.attempt));
  journal::Checkpoint checkpoint = record_.checkpoint.value_or(journal::Checkpoint{});
  const std::optional<Tracking> tracking =
      before.tracked_from.empty()
          ? std::nullopt
          : std::optional<Tracking>(std::in_place, attempt_files_, record_.attempt(attempt_files_.attempt), before);
  const std::optional<journal::Writes> writes = tracking ? std::optional(tracking->writes) : std::nullopt;
  Ownership ownership{attempt_files_, before, writes};
};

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
  Draft draft(attempt_files);
  Files files;
  for (const auto& path : paths) {
    auto found = attempt_files.matching({host::escape_glob(path)});
    if (found.empty() || path.ends_with('/')) found = attempt_files.matching({host::escape_glob(path) + "/"});
    if (found.empty()) throw UserError("stint_checkpoint: there is no file {}.", path);
    append(files, std::move(found));
  }
  if (const auto full = attempt_files.machine.find_full(folders_written_by(attempt_files.order)))
    throw Failure("stint_checkpoint: the disk or quota of {} is full, so these files may be cut short.",
                  full->string());
  attempt_files.require_closed(files);
  attempt_files.hash_whole(files);
  const bool is_progress = draft.is_progress(files);

  auto listed = attempt_files.matching(draft.before.globs);
  append(listed, files);
  draft.checkpoint.unlisted = draft.ownership.others_than(listed);
  if (attempt_files.order.files.seals_all) append(files, finished_and_new(attempt_files, draft.checkpoint));
  draft.keep(files, paths);
  if (is_progress) attempt_files.mark(attempt_files.attempt, journal::Mark::progressed);
}

bool keep_leg(AttemptFiles& attempt_files) {
  Draft draft(attempt_files);
  auto files = draft.ownership.matching(
      snapshot_with_declarations(attempt_files, attempt_files.attempt).value_or(draft.before).globs);
  append(files, draft.ownership.others_than(files));
  files = changed_since(by_path(std::move(files)), draft.checkpoint.snapshot.files);
  const auto& rules = attempt_files.order.files;
  auto named = attempt_files.matching(rules.restarts);
  append(named, attempt_files.matching(rules.state));
  append(named, attempt_files.matching(any_time(rules.checkpoints.globs)));
  named = by_path(std::move(named));
  // Others, such as a log, need not be whole, and change also when the model does not get on.
  Files restarts;
  std::erase_if(files, [&](const FileRecord& file) {
    const bool is_restart = named.empty() || find_file(named, file.path) != nullptr;
    if (is_restart) restarts.push_back(file);
    return is_restart;
  });
  attempt_files.hash_whole(restarts);
  if (restarts.empty() || !draft.is_progress(restarts)) return false;

  attempt_files.hash(files);
  append(files, restarts);
  draft.checkpoint.unlisted.clear();
  Strings paths;
  for (const auto& file : restarts) paths.push_back(file.path);
  draft.keep(files, paths);
  attempt_files.mark(attempt_files.attempt, journal::Mark::progressed);
  return true;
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
