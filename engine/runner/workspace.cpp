#include "engine/runner/workspace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "support/error.hpp"
#include "support/paths.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

using records::FileRecord;

bool has_same_stamp(const FileRecord& a, const FileRecord& b) {
  return a.size == b.size && a.modified_ns == b.modified_ns && a.inode == b.inode;
}

// One record for each path, sorted. Of two, the earlier stays.
Files by_path(Files files) {
  std::ranges::stable_sort(files, {}, &FileRecord::path);
  const auto repeats = std::ranges::unique(files, {}, &FileRecord::path);
  files.erase(repeats.begin(), repeats.end());
  return files;
}

const FileRecord* find(const Files& sorted, const std::string& path) {
  const auto found = std::ranges::lower_bound(sorted, path, {}, &FileRecord::path);
  return found != sorted.end() && found->path == path ? &*found : nullptr;
}

Files changed_since(Files files, const Files& before) {
  std::erase_if(files, [&](const FileRecord& file) {
    const auto* old = find(before, file.path);
    return old != nullptr && has_same_stamp(*old, file);
  });
  return files;
}

std::vector<host::Path> paths_of(const Files& files) {
  std::vector<host::Path> paths;
  for (const auto& file : files) paths.emplace_back(file.path);
  return paths;
}

}  // namespace

void Workspace::say(const std::string& text) {
  site_.append(ledger_.layout.log(order_.job, attempt_), "stint: " + text + "\n");
}

host::Path Workspace::kept_folder(const std::string& job) const {
  return records::Aside{order_.aside_dir}.kept() / records::spread(job);
}

std::optional<FileRecord> Workspace::look_at(const host::Path& path) const {
  const auto stamp = site_.host().stamp_of(path);
  if (!stamp) return std::nullopt;
  return FileRecord{path, stamp->size, stamp->modified_ns, stamp->inode};
}

Files Workspace::matching(const std::string& pattern, bool is_restart) {
  Files files;
  for (const auto& match : site_.glob_files(order_.work_dir, pattern)) {
    if (auto file = look_at((host::Path(order_.work_dir) / match).lexically_normal())) {
      files.push_back(std::move(*file));
      files.back().is_restart = is_restart;
    }
  }
  return files;
}

Files Workspace::declared_files() {
  Files files;
  for (const auto& pattern : order_.restarts) std::ranges::move(matching(pattern, true), std::back_inserter(files));
  for (const auto& pattern : order_.outputs) std::ranges::move(matching(pattern, false), std::back_inserter(files));
  return by_path(std::move(files));
}

Strings Workspace::globs() const {
  Strings all = order_.restarts;
  all.insert(all.end(), order_.outputs.begin(), order_.outputs.end());
  return all;
}

Files Workspace::matching_any(const Strings& globs) {
  Files files;
  for (const auto& pattern : globs) std::ranges::move(matching(pattern, false), std::back_inserter(files));
  return by_path(std::move(files));
}

Files Workspace::files_before() {
  auto files = declared_files();
  std::erase_if(files, [&](const FileRecord& file) { return resumed_.contains(file.path); });
  // What is there under the job's exact name is likely to be overwritten or added to, and so is anything at the start
  // of a chain. The rest of a wide glob is earlier jobs' work, and too much to copy.
  const auto is_named = [&](const FileRecord& file) {
    const auto names_it = [&](const std::string& pattern) {
      return (host::Path(order_.work_dir) / pattern).lexically_normal() == file.path;
    };
    return std::ranges::any_of(order_.restarts, names_it) || std::ranges::any_of(order_.outputs, names_it);
  };
  for (auto& file : files) {
    if (const auto* input = find(inputs_, file.path)) {
      file.sha256 = input->sha256;
    } else if (is_named(file) || (order_.starts_chain && file.is_restart)) {
      file.sha256 = site_.hash_files({file.path}).at(0);
    }
    if (!file.sha256.empty()) keep_copy(file, kept_folder(order_.job));
  }
  return files;
}

Files Workspace::made_since(const Files& before) {
  Files made;
  for (const auto* patterns : {&order_.restarts, &order_.outputs}) {
    for (const auto& pattern : *patterns) {
      const auto all = matching(pattern, patterns == &order_.restarts);
      const auto fresh = changed_since(all, before);
      if (fresh.empty()) {
        throw InvalidOutput(fmt::format("it exited 0 but wrote no file that matches {} in {}{}", pattern,
                                        order_.work_dir,
                                        !all.empty() ? " (those that match were there before)"
                                        : matching(pattern + "/*", false).empty() ? ""
                                                                                  : " (that is a folder; add /*)"));
      }
      made.insert(made.end(), fresh.begin(), fresh.end());
    }
  }
  return by_path(std::move(made));
}

bool Workspace::are_untouched(const Files& files) const {
  return std::ranges::all_of(files, [&](const FileRecord& file) {
    const auto current = look_at(file.path);
    return current && has_same_stamp(*current, file);
  });
}

void Workspace::hash(Files& files) {
  for (const auto& file : files) {
    if (const auto defect = site_.defect_of(file.path))
      throw InvalidOutput(fmt::format("{} is not whole: {}", file.path, *defect));
  }
  auto hashes = site_.hash_files(paths_of(files));
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (!are_untouched({files[i]})) throw InvalidOutput(files[i].path + " changed while it was being sealed");
    files[i].sha256 = std::move(hashes[i]);
  }
}

Files Workspace::damaged(const Files& files) {
  Files bad;
  Files of_right_size;
  for (const auto& file : files) {
    const auto current = look_at(file.path);
    (current && current->size == file.size ? of_right_size : bad).push_back(file);
  }
  const auto hashes = site_.hash_files(paths_of(of_right_size));
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    if (hashes[i] != of_right_size[i].sha256) bad.push_back(of_right_size[i]);
  }
  return bad;
}

void Workspace::quarantine(const std::string& path) {
  const auto target = site_.host().move_aside(
      path, records::Aside{order_.aside_dir}.quarantined(order_.job, attempt_, path, order_.work_dir));
  say(fmt::format("moved {} to {}", path, target.string()));
}

bool Workspace::restore(const FileRecord& file, const host::Path& folder) {
  auto copy = file;
  copy.path = folder / file.sha256;
  if (!damaged({copy}).empty()) {
    site_.host().remove_file(copy.path);  // Or it would pass for a copy later.
    return false;
  }
  if (look_at(file.path)) quarantine(file.path);
  site_.copy_whole(copy.path, file.path);
  say(fmt::format("restored {} from its kept copy", file.path));
  return true;
}

void Workspace::keep_copy(const FileRecord& file, const host::Path& folder) {
  if (!look_at(folder / file.sha256)) site_.copy_whole(file.path, folder / file.sha256);
}

std::optional<records::Checkpoint> Workspace::resume(const std::vector<records::SealRef>& parents) {
  auto checkpoint = ledger_.checkpoint(order_.job);
  if (!checkpoint) return std::nullopt;
  const auto is_restored = [&](const FileRecord& file) {
    return restore(file, kept_folder(order_.job) / "checkpoint");
  };
  if (checkpoint->snapshot.parents != parents ||
      !std::ranges::all_of(damaged(checkpoint->snapshot.files), is_restored)) {
    say("the last checkpoint no longer holds, so the job starts from its beginning");
    ledger_.remove_checkpoint(order_.job);
    return std::nullopt;
  }
  for (const auto& file : checkpoint->snapshot.files) resumed_.insert(file.path);
  say("resuming from " + join(checkpoint->resume, " "));
  return checkpoint;
}

void Workspace::roll_back(const records::History& history, const Files& intact_inputs) {
  const auto newest_first = std::views::reverse(history.attempts);
  const auto last = std::ranges::find_if(newest_first, [](const records::Attempt& attempt) {
    return attempt.has_started_script || attempt.has_rolled_back;
  });
  if (last == newest_first.end() || !last->has_started_script) return;
  const auto [before, parents, declared] =
      ledger_.snapshot(order_.job, last->number, records::Moment::before).value_or(records::Snapshot{});
  // Once a job was sealed, later ones have run, and a wide glob would match their files too.
  const bool was_sealed = history.withdrawal && history.withdrawal->seal.attempt >= last->number;
  auto left = !was_sealed ? changed_since(matching_any(declared.empty() ? globs() : declared), before)
              : history.withdrawal->is_cleared ? Files{}
                                               : history.withdrawal->seal.snapshot.files;
  // An ancestor that has run again since may have written files that match, even the very one that this job overwrites.
  const auto redone = left.empty() ? Files{} : ledger_.redone_files(order_.job);
  std::erase_if(left, [&](const FileRecord& file) {
    const auto is_it = [&](const FileRecord& other) { return other.path == file.path && has_same_stamp(other, file); };
    return resumed_.contains(file.path) || find(intact_inputs, file.path) != nullptr ||
           (find(inputs_, file.path) == nullptr && std::ranges::any_of(redone, is_it));
  });

  // Inputs are put back by their seals; anything else that was there before, by its copy.
  for (const auto& file : before) {
    const bool was_changed = find(left, file.path) != nullptr;
    if (find(inputs_, file.path) != nullptr || resumed_.contains(file.path) ||
        (!was_changed && (file.sha256.empty() || look_at(file.path))))
      continue;
    if (file.sha256.empty() || !restore(file, kept_folder(order_.job))) {
      throw Failure(
          "it cannot be rolled back: an earlier attempt changed {}, of which there is no copy. A file that SEAL names "
          "without wildcards is copied first",
          file.path);
    }
    std::erase_if(left, [&](const FileRecord& other) { return other.path == file.path; });
  }
  for (const auto& file : left) {
    if (look_at(file.path)) quarantine(file.path);
  }
  if (resumed_.empty()) ledger_.mark(order_.job, attempt_, records::Mark::rolled_back);
}

Files Workspace::guarded_inputs(std::map<std::string, records::BadInput>& sealed_by) {
  Files inputs;
  for (const auto& guard : std::views::reverse(order_.guards)) {
    const auto seal = ledger_.seal(guard.job);
    if (!seal) throw Stopped();  // The daemon has withdrawn it since the job was claimed.
    for (const auto& file : seal->snapshot.files) {
      // A newer seal speaks for a path even where this job does not guard it there.
      const bool is_newest = sealed_by.emplace(file.path, records::BadInput{guard.job, seal->attempt}).second;
      if (is_newest && (file.is_restart ? guard.restarts : guard.outputs) && !resumed_.contains(file.path))
        inputs.push_back(file);
    }
  }
  return by_path(std::move(inputs));
}

std::vector<records::BadInput> Workspace::prepare(const records::History& history) {
  std::map<std::string, records::BadInput> sealed_by;
  inputs_ = guarded_inputs(sealed_by);
  const auto damaged_inputs = by_path(damaged(inputs_));
  auto intact = inputs_;
  std::erase_if(intact, [&](const FileRecord& file) { return find(damaged_inputs, file.path) != nullptr; });
  roll_back(history, intact);

  std::vector<records::BadInput> bad;
  for (const auto& file : damaged_inputs) {
    if (restore(file, kept_folder(order_.job))) continue;
    bad.push_back(sealed_by[file.path]);
    bad.back().found = look_at(file.path).value_or(FileRecord{file.path});
  }
  return bad;
}

void Workspace::add_checkpoint(const Strings& paths) {
  const auto before = ledger_.snapshot(order_.job, attempt_, records::Moment::before);
  if (!before)
    throw UserError("stint_checkpoint needs a SEAL in the job's section, or nothing could be rolled back to it.");
  Files files;
  for (const auto& path : paths) {
    const auto file = look_at(path);
    if (!file) throw UserError("stint_checkpoint: there is no file {}.", path);
    files.push_back(*file);
  }
  hash(files);
  const auto folder = kept_folder(order_.job) / "checkpoint";
  for (const auto& file : files) keep_copy(file, folder);
  if (!are_untouched(files)) {
    for (const auto& file : files) site_.host().remove_file(folder / file.sha256);
    throw InvalidOutput("a file changed while it was copied. Call stint_checkpoint only when the model has closed it.");
  }

  auto [snapshot, resumed_from, seen] = ledger_.checkpoint(order_.job).value_or(records::Checkpoint{});
  const auto& earlier = snapshot.files;
  std::string hashes;
  for (const auto& file : files) hashes += file.sha256;
  const auto call = transfer::sha256_of_text(hashes).substr(0, 12);
  const bool is_progress = std::ranges::find(seen, call) == seen.end();
  if (is_progress) seen.push_back(call);
  // Earlier files stay part of the checkpoint unless the model has removed them.
  std::ranges::copy_if(earlier, std::back_inserter(files),
                       [&](const FileRecord& file) { return look_at(file.path).has_value(); });
  files = by_path(std::move(files));
  ledger_.put_checkpoint(order_.job, {{files, before->parents}, paths, seen});
  if (is_progress) ledger_.mark(order_.job, attempt_, records::Mark::progressed);
  for (const auto& name : site_.host().list_folder(folder)) {
    if (std::ranges::find(files, name, &FileRecord::sha256) == files.end()) site_.host().remove_file(folder / name);
  }
}

void Workspace::drop_expired_copies() {
  ledger_.remove_checkpoint(order_.job);
  site_.remove_tree(kept_folder(order_.job) / "checkpoint");
  if (!order_.expired.empty()) site_.remove_tree(kept_folder(order_.expired));
}

}  // namespace stint::runner
