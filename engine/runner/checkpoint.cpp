#include "engine/runner/checkpoint.hpp"

#include <set>

#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

using records::FileRecord;

host::Path checkpoint_folder(const Keeper& keeper) { return keeper.kept_folder() / "checkpoint"; }

}  // namespace

void keep_checkpoint(Keeper& keeper, const records::Checkpoint& checkpoint, const Files& new_files) {
  auto& host = keeper.site.host();
  const auto folder = checkpoint_folder(keeper);
  for (const auto& file : new_files) keeper.keep_copy(file, folder);
  if (!keeper.are_untouched(new_files)) {
    const auto standing = keeper.job_record().checkpoint.value_or(records::Checkpoint{}).snapshot.files;
    for (const auto& file : new_files) {
      if (std::ranges::count(standing, file.sha256, &FileRecord::sha256) == 0) host.remove_file(folder / file.sha256);
    }
    throw InvalidOutput("a file changed while it was copied. Call stint_checkpoint only when the model has closed it.");
  }
  keeper.record(records::Checkpointed{keeper.attempt, checkpoint});
  std::set<std::string> needed;
  for (const auto& file : checkpoint.snapshot.files) needed.insert(file.sha256);
  for (const auto& name : host.list_folder(folder)) {
    if (!needed.contains(name)) host.remove_file(folder / name);
  }
}

void add_checkpoint(Keeper& keeper, const Strings& paths) {
  const auto before = keeper.job_record().attempt(keeper.attempt).before;
  if (!before)
    throw UserError("stint_checkpoint needs a SEAL in the job's section, or nothing could be rolled back to it.");
  Files files;
  for (const auto& path : paths) {
    auto found = keeper.matching({host::escape_glob(path)});
    if (found.empty() || path.ends_with('/')) found = keeper.matching({host::escape_glob(path) + "/"});
    if (found.empty()) throw UserError("stint_checkpoint: there is no file {}.", path);
    append(files, std::move(found));
  }
  if (const auto full = find_full_folder(keeper.site, keeper.order))
    throw Failure("stint_checkpoint: the disk or quota of {} is full, so these files may be cut short.",
                  full->string());
  keeper.require_closed(files);
  keeper.hash_whole(files);

  auto checkpoint = keeper.job_record().checkpoint.value_or(records::Checkpoint{});
  std::string hashes;
  for (const auto& file : files) hashes += file.sha256;
  const auto call = transfer::sha256_of_text(hashes).substr(0, 12);
  const bool is_progress = std::ranges::count(checkpoint.seen, call) == 0;
  if (is_progress) checkpoint.seen.push_back(call);
  // Earlier files stay part of the checkpoint unless the model has removed them.
  auto all = files;
  std::ranges::copy_if(checkpoint.snapshot.files, std::back_inserter(all),
                       [&](const FileRecord& file) { return keeper.look_at(file.path).has_value(); });
  checkpoint.snapshot = {by_path(std::move(all)), before->parents};
  checkpoint.resume = paths;
  checkpoint.absent.clear();
  for (const auto& file : before->files) {
    if (!file.sha256.empty() && !keeper.look_at(file.path)) checkpoint.absent.push_back(file.path);
  }
  keep_checkpoint(keeper, checkpoint, files);
  if (is_progress) keeper.mark(keeper.attempt, records::Mark::progressed);
}

std::optional<records::Checkpoint> restore_checkpoint(Keeper& keeper, const std::vector<records::SealRef>& parents) {
  auto checkpoint = keeper.job_record().checkpoint;
  if (!checkpoint) return std::nullopt;
  const auto is_restored = [&](const FileRecord& file) { return keeper.restore(file, checkpoint_folder(keeper)); };
  // The model may delete what it no longer needs.
  const auto is_spoilt = [&](const FileRecord& file) {
    return keeper.look_at(file.path) && !keeper.are_untouched({file});
  };
  if (checkpoint->snapshot.parents != parents || std::ranges::any_of(checkpoint->earlier, is_spoilt) ||
      !std::ranges::all_of(keeper.damaged(checkpoint->snapshot.files), is_restored)) {
    keeper.say("the last checkpoint no longer holds, so the job starts from its beginning");
    keeper.record(records::Checkpointed{keeper.attempt});
    return std::nullopt;
  }
  for (const auto& path : checkpoint->absent) keeper.quarantine(path);
  keeper.say("resuming from " + join(checkpoint->resume, " "));
  return checkpoint;
}

void drop_checkpoint(Keeper& keeper) { keeper.site.remove_tree(checkpoint_folder(keeper)); }

}  // namespace stint::runner
