#include "engine/runner/files/workspace.hpp"

#include <fmt/core.h>

#include "base/paths.hpp"
#include "engine/runner/files/own_checkpoints.hpp"
#include "engine/runner/files/ownership.hpp"
#include "engine/runner/files/rollback.hpp"
#include "engine/runner/tracking/tracking.hpp"
#include "spec/glob_overlap.hpp"

namespace stint::runner {
namespace {

using journal::FileRecord;

std::int64_t count_with_content(const Files& files) { return std::ranges::count_if(files, &FileRecord::has_content); }

// stint_declare may name a path before it exists, so each name is matched both as a file and as a folder.
Strings as_files_and_folders(const Strings& names) {
  auto globs = names;
  for (const auto& name : names) globs.push_back(name + "/");
  return globs;
}

}  // namespace

Workspace::Workspace(AttemptFiles& attempt_files) : attempt_files_(attempt_files) {
  const auto& rules = attempt_files.order.files;
  const auto expected = [&](const std::string& glob) {
    return rules.expected.contains(glob) ? rules.expected.at(glob) : Expected{};
  };
  for (const auto& glob : rules.state) patterns_.push_back({glob, Role::state, {.is_optional = true}, true});
  for (const auto& glob : rules.restarts) patterns_.push_back({glob, Role::restart, expected(glob)});
  for (const auto& glob : rules.outputs) patterns_.push_back({glob, Role::output, expected(glob)});
}

void Workspace::add_declarations(int attempt, bool is_optional) {
  if (!attempt_files_.order.files.takes_declarations) return;
  const auto record = attempt_files_.job_record();
  for (const auto& declaration : record.attempt(attempt).declarations) {
    for (const auto& name : declaration.globs) {
      const auto glob = attempt_files_.matching({name + "/"}).empty() ? name : name + "/";
      patterns_.push_back(
          {glob, declaration.is_restart ? Role::restart : Role::output, {.is_optional = is_optional}, !is_optional});
    }
  }
  std::ranges::stable_sort(patterns_, {}, &Pattern::role);
}

void Workspace::resume(const journal::Checkpoint& checkpoint, const journal::JobRecord& history) {
  for (const auto* files : {&checkpoint.snapshot.files, &checkpoint.earlier}) {
    for (const auto& file : *files) resumed.insert(file.path);
  }
  for (const auto& file : checkpoint.unlisted) {
    if (attempt_files_.are_untouched({file})) resumed.insert(file.path);
  }
  resumed.insert(checkpoint.absent.begin(), checkpoint.absent.end());
  for (const auto& attempt : history.since_last_seal()) add_declarations(attempt.number, true);
  if (const auto* last = last_at_work(history))
    originals_ = snapshot_with_declarations(attempt_files_, last->number).value_or(journal::Snapshot{}).files;
  std::erase_if(originals_, [&](const FileRecord& file) { return !resumed.contains(file.path); });
}

Files Workspace::files_of(const Pattern& pattern) const {
  auto files = attempt_files_.matching({pattern.glob});
  for (auto& file : files) {
    file.is_restart = pattern.role != Role::output;
    file.is_state = pattern.role == Role::state;
  }
  return files;
}

Files Workspace::declared_files() const {
  Files files;
  for (const auto& pattern : patterns_) append(files, files_of(pattern));
  return by_path(std::move(files));
}

bool Workspace::has_every_file() const {
  return std::ranges::all_of(patterns_, [&](const Pattern& pattern) {
    const auto count = count_with_content(files_of(pattern));
    return count == 0 ? pattern.expected.is_optional : count % std::max(pattern.expected.count, 1) == 0;
  });
}

journal::Snapshot Workspace::snapshot_before(const Files& inputs, bool is_in_sight) {
  const auto& order = attempt_files_.order;
  journal::Snapshot before{.globs = any_time(order.files.checkpoints.globs),
                           .resumed = {resumed.begin(), resumed.end()},
                           .is_in_sight = is_in_sight};
  for (const auto& input : inputs) {
    auto now = attempt_files_.look_at(input.path).value_or(input);
    verified.push_back(input);
    std::tie(verified.back().modified_ns, verified.back().inode) = std::pair(now.modified_ns, now.inode);
  }
  auto files = declared_files();
  append(files, attempt_files_.matching(before.globs));
  std::erase_if(files, [&](const FileRecord& file) { return resumed.contains(file.path); });
  std::set<std::string> names;
  for (const auto& pattern : patterns_) {
    before.globs.push_back(pattern.glob);
    names.insert(attempt_files_.in_work_dir(pattern.glob));
  }
  for (const auto& glob : before.globs)
    std::ranges::move(attempt_files_.machine.glob_empty_folders(order.work_dir, glob),
                      std::back_inserter(before.empty_folders));

  // What is there under the job's exact name is likely to be overwritten or added to, and so is anything at the start
  // of a chain. The rest of a wide glob is earlier jobs' work, and too much to copy.
  Files unhashed;
  auto* folders = is_in_sight ? &attempt_files_.folders() : nullptr;
  for (auto& file : by_path(std::move(files))) {
    if (folders != nullptr && file.has_content() &&
        folders->contains(file.link.empty() ? folders->real(file.path) : real_path(file.path).string())) {
      before.files.push_back(std::move(file));
      continue;
    }
    if (const auto* input = find_file(inputs, file.path)) file.sha256 = input->sha256;
    const bool is_at_risk =
        file.is_state || !file.has_content() || names.contains(file.path) || (order.starts_chain && file.is_restart);
    (is_at_risk && file.sha256.empty() ? unhashed : before.files).push_back(std::move(file));
  }
  attempt_files_.hash(unhashed);
  append(verified, unhashed);
  verified = by_path(std::move(verified));
  append(before.files, std::move(unhashed));
  for (const auto& file : before.files) {
    if (!file.sha256.empty()) attempt_files_.keep_copy(file, attempt_files_.kept_folder());
  }
  append(before.files, originals_);
  before.files = by_path(std::move(before.files));
  return before;
}

void Workspace::check_count(const Pattern& pattern, const Files& all, const Files& made) const {
  const auto count = count_with_content(made);
  if (pattern.expected.is_met_by(count)) return;
  const auto where = fmt::format("{} in {}", pattern.glob, attempt_files_.order.work_dir);
  if (count > 0)
    throw InvalidOutput(fmt::format("it exited 0 but wrote {} for {}, and COUNT is {}", count_of(count, "file"), where,
                                    pattern.expected.count));
  throw InvalidOutput(fmt::format("it exited 0 but wrote no file that matches {}{}", where,
                                  count_with_content(all) > 0 ? " (those that match were there before)"
                                  : attempt_files_.matching({pattern.glob + "/"}).empty()
                                      ? ""
                                      : " (that is a folder; end it with /)"));
}

Files Workspace::made_since(const journal::Snapshot& before_script, std::optional<journal::Writes>& writes) {
  const auto& order = attempt_files_.order;
  add_declarations(attempt_files_.attempt, false);
  const auto snapshot = order.files.takes_declarations
                            ? snapshot_with_declarations(attempt_files_, attempt_files_.attempt).value_or(before_script)
                            : before_script;
  const auto& before = snapshot.files;
  Ownership ownership(attempt_files_, snapshot, writes);
  constexpr std::int64_t kCoarsestClockNs = 2'000'000'000;
  const auto made_since_ns = order.files.lists_restarts() ? attempt_files_.first_start_ns() - kCoarsestClockNs : 0;
  Files made;
  std::set<std::string> retained;
  for (const auto& pattern : patterns_) {
    const auto all = files_of(pattern);
    const auto written = ownership.among(all, {pattern.expected.is_optional, pattern.role != Role::output});
    auto own = pattern.takes_unchanged ? attempt_files_.without_rivals(all) : written;
    // What somebody else has put there meanwhile.
    std::erase_if(own, [&](const FileRecord& file) {
      return ownership.is_ignored(file.path) ||
             (writes && has_wildcard(pattern.glob) && find_file(written, file.path) == nullptr &&
              find_file(before, file.path) == nullptr && !resumed.contains(file.path));
    });
    check_count(pattern, all, own);
    for (const auto& file : own) {
      // What was there before, or has been moved here with its old time, may be somebody's only copy.
      const bool is_made = pattern.role != Role::output && find_file(written, file.path) != nullptr &&
                           find_file(before, file.path) == nullptr && file.modified_ns >= made_since_ns;
      if (!is_made) retained.insert(file.path);
    }
    append(made, own);
  }
  for (auto& file : made) {
    const auto* old = find_file(before, file.path);
    file.is_retained = file.is_restart && retained.contains(file.path);
    file.has_grown = old != nullptr && old->inode == file.inode && old->size < file.size;
  }
  if (writes && writes->blind.empty() && !ownership.unseen.empty())
    writes->blind = "the program that made " + ownership.unseen;
  for (auto& file : order.files.seals_all ? ownership.others_than(made) : Files{}) {
    // Only a chunk that no later one builds on surely writes no restarts.
    file.is_restart = file.is_retained = !order.is_per_chunk || !order.next.empty() || order.lane != order.job;
    file.is_auto = true;
    made.push_back(std::move(file));
  }
  return by_path(std::move(made));
}

Results Workspace::results_since(const journal::Snapshot& before_script) const {
  const auto& rules = attempt_files_.order.files;
  Results results{.are_listed = rules.lists_files() || rules.takes_declarations};
  if (!results.are_listed) return results;
  auto trial = *this;
  try {
    std::optional<journal::Writes> unknown;
    results.are_all_there = !trial.made_since(before_script, unknown).empty();
  } catch (const InvalidOutput&) {
    results.are_all_there = false;
  }
  for (const auto& found : trial.declared_files()) results.paths.insert(real_path(found.path));
  return results;
}

void record_what_is_left(AttemptFiles& attempt_files) {
  const auto before = snapshot_with_declarations(attempt_files, attempt_files.attempt);
  if (!before) return;
  auto left = changed_since(attempt_files.matching(before->globs), before->files);
  Files seen;
  if (!before->tracked_from.empty()) {
    const Tracking tracking(attempt_files, attempt_files.job_record().attempt(attempt_files.attempt), *before);
    const auto changed = tracking.changed_files();
    for (const auto& path : tracking.writes.paths) {
      auto file = attempt_files.look_at(path);
      if (!file) continue;
      // So that a touch is not taken for an edit.
      if (file->has_content() && file->size <= kSmallFileBytes && changed.contains(path))
        file->sha256 = attempt_files.machine.hash_start(path, file->size);
      seen.push_back(std::move(*file));
    }
  }
  append(seen, std::move(left));
  attempt_files.record(journal::Left{attempt_files.attempt, {by_path(std::move(seen))}});
}

void declare(AttemptFiles& attempt_files, const Strings& paths, bool is_restart) {
  const auto& job = attempt_files.order.job;
  // The script's file is written just before it starts, so its mtime marks the start, also for a pool's job.
  const auto start = attempt_files.machine.host().stamp_of(
      attempt_files.ledger.layout.attempt_file(job, attempt_files.attempt, "cmd"));
  if (!attempt_files.order.files.takes_declarations || !start)
    throw UserError("stint_declare needs SEAL.DECLARED: true in the job's section.");
  journal::Declaration declaration{.is_restart = is_restart};
  for (const auto& path : paths)
    declaration.globs.push_back(host::escape_glob(path.substr(0, path.find_last_not_of('/') + 1)));
  declaration.before = attempt_files.matching(as_files_and_folders(declaration.globs));
  const auto known =
      snapshot_with_declarations(attempt_files, attempt_files.attempt).value_or(journal::Snapshot{}).files;
  const auto first_start = attempt_files.first_start_ns();
  for (const auto& file : declaration.before) {
    // A rollback would take it for new, and leave the job without it.
    if (file.link.empty() && file.modified_ns >= start->modified_ns && find_file(known, file.path) == nullptr &&
        attempt_files.machine.birth_ns(file.path).value_or(first_start) < first_start)
      throw UserError("stint_declare: {} is older than this job, and has been changed already. Declare it first.",
                      file.path);
  }
  std::erase_if(declaration.before, [&](const FileRecord& file) { return file.modified_ns >= start->modified_ns; });
  attempt_files.hash(declaration.before);
  for (const auto& file : declaration.before) attempt_files.keep_copy(file, attempt_files.kept_folder());
  attempt_files.record(journal::Declared{attempt_files.attempt, declaration});
}

std::optional<journal::Snapshot> snapshot_with_declarations(AttemptFiles& attempt_files, int attempt) {
  auto own = attempt_files.job_record().attempt(attempt);
  auto before = std::move(own.before);
  if (!before || !attempt_files.order.files.takes_declarations) return before;
  Files files;
  for (auto& declaration : own.declarations) {
    append(files, std::move(declaration.before));
    std::ranges::move(as_files_and_folders(declaration.globs), std::back_inserter(before->globs));
  }
  append(files, std::move(before->files));
  before->files = by_path(std::move(files));
  return before;
}

}  // namespace stint::runner
