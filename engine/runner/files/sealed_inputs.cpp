#include "engine/runner/files/sealed_inputs.hpp"

#include <fmt/core.h>

#include <ranges>

#include "engine/runner/files/rollback.hpp"
#include "engine/runner/files/tidying.hpp"
#include "engine/runner/tracking/originals.hpp"
#include "engine/runner/tracking/writers.hpp"
#include "spec/glob_overlap.hpp"

namespace stint::runner {

using journal::FileRecord;

SealedInputs::SealedInputs(AttemptFiles& attempt_files, const journal::JobRecord& history,
                           const std::set<std::string>& resumed)
    : attempt_files_(attempt_files), history_(history), lineage_(attempt_files.ledger, attempt_files.order.parents) {
  for (const auto& guard : std::views::reverse(attempt_files.order.guards)) {
    const auto seal = attempt_files.ledger.recall(guard.job).seal;
    if (!seal) throw Stopped();
    for (const auto& file : seal->snapshot.files) {
      // A newer seal speaks for a path even where this job does not guard it there.
      const bool is_newest = sealed_by_.emplace(file.path, journal::BadInput{guard.job, seal->attempt, file}).second;
      const bool is_carried = guard.is_previous && !file.is_restart && may_add_to(file);
      const bool is_guarded = file.is_auto      ? guard.restarts || guard.outputs
                              : file.is_restart ? guard.restarts
                                                : guard.outputs;
      if (!is_newest || !(is_carried || is_guarded)) continue;
      files_.push_back(file);
      if (guard.by_stamp && (file.is_auto ? !guard.is_previous : !file.is_restart) && !is_carried)
        by_stamp_.insert(file.path);
    }
  }
  for (auto& [maker, file] : consumed_earlier(attempt_files)) {
    sealed_by_.emplace(file.path, maker);
    files_.push_back(std::move(file));
  }
  const bool ignores = !attempt_files.order.files.ignored.empty();
  std::erase_if(files_, [&](const FileRecord& file) {
    return resumed.contains(file.path) || (ignores && file.is_auto && attempt_files.folders().is_ignored(file.path));
  });
  files_ = by_path(std::move(files_));
}

// Whether this job may append to the previous job's output. That must then be checked, or damage would be sealed anew.
bool SealedInputs::may_add_to(const FileRecord& output) const {
  const auto& order = attempt_files_.order;
  const auto path = host::escape_glob(output.path);
  return std::ranges::any_of(order.files.outputs, [&](const std::string& glob) {
    if (output.has_grown) return glob_covers(host::whole_glob(order.work_dir, glob), path);
    // Nothing shows yet that it grows, so it may be gone, and what is there later is this job's own.
    return attempt_files_.in_work_dir(glob) == output.path && attempt_files_.look_at(output.path) &&
           std::ranges::none_of(history_.attempts, &journal::Attempt::has_started_script);
  });
}

Files SealedInputs::hashed() const {
  auto files = files_;
  std::erase_if(files, [&](const FileRecord& file) { return by_stamp_.contains(file.path); });
  return files;
}

std::string SealedInputs::hash_of_kept_version(const FileRecord& file) const {
  const auto sealed = sealed_by_.find(file.path);
  const bool is_kept = sealed != sealed_by_.end() && sealed->second.found.size == file.size &&
                       attempt_files_.look_at(attempt_files_.kept_folder() / sealed->second.found.sha256);
  return is_kept ? sealed->second.found.sha256 : "";
}

std::optional<FileRecord> SealedInputs::newest_version(const FileRecord& file) {
  auto& maker = sealed_by_.at(file.path);
  auto newest = file;
  if (auto newer = lineage_.newer_version(maker.job, file.path)) {
    maker = {newer->job, newer->attempt, newer->file};
    newest = std::move(newer->file);
  }
  // Each chunk may add to one trajectory, and this job's part of it is still there.
  const bool has_grown = !newest.is_restart && newest.has_content() &&
                         attempt_files_.look_at(file.path).value_or(FileRecord{}).size > newest.size &&
                         is_rewritten_in_lane(attempt_files_.ledger, maker.job, file.path) &&
                         attempt_files_.machine.hash_start(file.path, newest.size) == newest.sha256;
  return has_grown ? std::nullopt : std::optional(newest);
}

// SEAL: auto also seals logs and the like, which later jobs may well replace or remove.
bool SealedInputs::is_no_longer_needed(const FileRecord& file) {
  const auto& withdrawal = history_.withdrawal;
  const auto* last = last_at_work(history_);
  const auto& first_run = withdrawal ? history_.worker_of(withdrawal->seal).writes : std::nullopt;
  if (first_run && first_run->has(file.path)) return find_file(first_run->originals, file.path) == nullptr;
  if (last != nullptr && last->writes && find_file(last->writes->originals, file.path) != nullptr) return false;
  const auto& maker = sealed_by_.at(file.path).job;
  auto& writers = writers_.try_emplace(maker, attempt_files_, lineage_.seal_of(maker).sealed + 1).first->second;
  const auto now = attempt_files_.look_at(file.path);
  const bool has_rotted = now && now->size == file.size && now->modified_ns == file.modified_ns;
  // What a failed job has left half done matters to the chain that goes on from it, unless that has only been added.
  const auto is_previous = [&](const journal::Guard& guard) { return guard.is_previous && guard.job == maker; };
  const bool counts_failures =
      std::ranges::none_of(attempt_files_.order.guards, is_previous) ||
      (now && now->size > file.size && attempt_files_.machine.hash_start(file.path, file.size) == file.sha256);
  const auto writer = has_rotted ? std::nullopt : writers.last_changed_by(file.path, counts_failures);
  if (!writer && !has_rotted && attempt_files_.damaged({file}).empty()) return true;  // It has just been rolled back.
  if (writer)
    attempt_files_.say(
        fmt::format("{} has {} {} since {} sealed it", *writer, now ? "changed" : "removed", file.path, maker));
  return writer.has_value();
}

void SealedInputs::check() {
  auto doubtful = files_;
  std::erase_if(doubtful, [&](const FileRecord& file) {
    return by_stamp_.contains(file.path) && attempt_files_.are_untouched({file});
  });
  Files renewed;
  std::set<std::string> grown;
  for (auto& file : attempt_files_.damaged(doubtful)) {
    auto newest = attempt_files_.look_at(file.path) ? newest_version(file) : file;
    if (newest && newest->is_auto && newest->sha256 == file.sha256 && is_no_longer_needed(file)) newest.reset();
    if (!newest) grown.insert(file.path);
    if (newest) (newest->sha256 == file.sha256 ? damaged_ : renewed).push_back(std::move(*newest));
  }
  append(damaged_, attempt_files_.damaged(renewed));
  damaged_ = by_path(std::move(damaged_));
  std::erase_if(files_, [&](const FileRecord& file) { return grown.contains(file.path); });
  append(renewed, std::move(files_));
  files_ = by_path(std::move(renewed));
}

void SealedInputs::report(const FileRecord& file) {
  const auto& maker = sealed_by_.at(file.path);
  bad.push_back({maker.job, maker.attempt, attempt_files_.look_at(file.path).value_or(FileRecord{file.path})});
  reported_.insert(file.path);
}

bool SealedInputs::mend(const Files& unsealed) {
  MovedFiles moved(attempt_files_, history_);
  for (const auto& file : unsealed) {
    if (!attempt_files_.look_at(file.path) && !moved.bring_back_from(attempt_files_.order.job, file))
      attempt_files_.say("there is no copy of " + file.path);
  }
  std::set<std::string> tidied;
  for (const auto& file : std::exchange(damaged_, {})) {
    const auto& maker = sealed_by_.at(file.path);
    if (reported_.contains(file.path)) continue;
    const auto* last = last_at_work(history_);
    const auto* original = last != nullptr && last->writes ? find_file(last->writes->originals, file.path) : nullptr;
    if (original != nullptr && cut_back(attempt_files_, file, false)) continue;
    if (attempt_files_.restore(file, attempt_files_.kept_folder())) {
      if (original != nullptr) set_modified(file);
      continue;
    }
    // A job cannot expect an output that one of its ancestors has consumed, and a model reads restarts and not outputs.
    // A true restart is needed wherever it has gone.
    const auto consumers = moved.consumers(maker, file);
    const bool is_tidied = !consumers.empty() && std::ranges::count(consumers, attempt_files_.order.job) == 0 &&
                           (file.is_auto || file.is_restart ? file.is_auto || file.is_state
                                                            : std::ranges::any_of(consumers, [&](const auto& job) {
                                                                return attempt_files_.order.files.lists_restarts() ||
                                                                       lineage_.is_ancestor(job);
                                                              }));
    if (is_tidied) tidied.insert(file.path);
    if (!is_tidied && !moved.bring_back(maker, file)) report(file);
  }
  std::erase_if(files_, [&](const FileRecord& file) { return tidied.contains(file.path); });
  return bad.empty();
}

}  // namespace stint::runner
