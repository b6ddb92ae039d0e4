#include "engine/runner/files/rollback.hpp"

#include <ranges>

#include "engine/runner/files/own_checkpoints.hpp"
#include "engine/runner/files/sealed_inputs.hpp"
#include "engine/runner/files/workspace.hpp"

namespace stint::runner {
namespace {

using journal::FileRecord;

Time time_of_writing(const FileRecord& file) { return file.modified_ns / 1'000'000; }

class Rollback {
 public:
  Rollback(AttemptFiles& attempt_files, const journal::JobRecord& history, const std::set<std::string>& resumed)
      : attempt_files_(attempt_files),
        order_(attempt_files.order),
        history_(history),
        resumed_(resumed),
        last_(last_at_work(history)),
        inputs_(attempt_files, history, resumed),
        lineage_(attempt_files.ledger, attempt_files.order.parents) {
    if (last_ == nullptr) return;
    before_ = snapshot_with_declarations(attempt_files_, last_->number).value_or(journal::Snapshot{});
    left_ = last_->left;
  }

  Prepared run() {
    // First, since other paths may lead through them.
    if (!was_sealed()) restore_folder_links(before_.files);
    restore_folder_links(inputs_.all());
    inputs_.check();
    // A finished job's files may be their only copy, so they stay until it is sure to run.
    if (was_sealed() && !inputs_.mend(before_.inputs)) return {.bad = inputs_.bad};
    if (!was_sealed()) find_edits();
    if (last_ != nullptr) roll_back();
    if (!was_sealed()) inputs_.mend(before_.inputs);
    return {inputs_.hashed(), inputs_.bad, inputs_.all()};
  }

 private:
  // Once a job was sealed, later ones have run, and a wide glob would match their files too.
  [[nodiscard]] bool was_sealed() const {
    return last_ != nullptr && history_.withdrawal && history_.withdrawal->seal.attempt >= last_->number;
  }

  void restore_folder_links(const Files& files) {
    for (const auto& file : files) {
      if (!file.has_content() && !resumed_.contains(file.path)) std::ignore = attempt_files_.restore_from(file, {});
    }
  }

  // An ancestor that has run again since may have written files that match, even the very one that this job overwrites.
  bool is_redone(const FileRecord& file) {
    const auto current = attempt_files_.look_at(file.path);
    const auto* own = history_.withdrawal ? find_file(history_.withdrawal->seal.snapshot.files, file.path) : nullptr;
    return current && (own == nullptr || !has_same_stamp(*own, *current)) && lineage_.has_sealed(*current);
  }

  // Whether one of the last attempt's ranks may have written it after the runner's last look.
  [[nodiscard]] bool may_be_late_write(const FileRecord& file) const {
    return !last_->ending ||
           (!(left_ && last_->ending->is_quiet) && time_of_writing(file) <= last_->ending->ended + kLongestDying);
  }

  // Whether the file is as this campaign's jobs have left it.
  bool is_explained(const FileRecord& current) {
    const auto* left = left_ ? find_file(left_->files, current.path) : nullptr;
    if (last_ != nullptr && ((left != nullptr && has_same_stamp(*left, current)) || may_be_late_write(current)))
      return true;
    // Such an attempt may have put a checkpoint's files back.
    const auto has_restored_it = [&](const journal::Attempt& attempt) {
      return !attempt.has_started_script && attempt.ending && attempt.ending->bad_inputs.empty() &&
             attempt.claim.started <= time_of_writing(current) && time_of_writing(current) <= attempt.ending->ended;
    };
    return std::ranges::any_of(history_.attempts, has_restored_it) || is_redone(current);
  }

  // Somebody may have mended a restart after the job failed. A copy would undo that, so the daemon has to decide.
  void find_edits() {
    const auto edited = [&](const FileRecord& file) {
      auto current = attempt_files_.look_at(file.path);
      const bool is_edited = current && (current->size != file.size || current->modified_ns != file.modified_ns) &&
                             current->has_content() && !is_explained(*current);
      return is_edited ? current : std::nullopt;
    };
    const bool is_redo = history_.withdrawal && last_ == nullptr;
    for (const auto& file : is_redo ? Files{} : inputs_.damaged()) {
      if (!edited(file)) continue;
      edits_.insert(file.path);
      inputs_.report(file);
    }
    for (const auto& file : left_ ? before_.files : Files{}) {
      if (file.sha256.empty() || inputs_.has(file.path) || resumed_.contains(file.path) ||
          find_file(left_->files, file.path) == nullptr)
        continue;
      if (const auto current = edited(file); current && !attempt_files_.damaged({file}).empty()) {
        edits_.insert(file.path);
        inputs_.bad.push_back({order_.job, last_->number, *current});
      }
    }
  }

  Files left_behind() {
    if (!was_sealed()) {
      auto files = attempt_files_.written_since(attempt_files_.matching(before_.globs), before_.files);
      std::erase_if(files, [&](const FileRecord& file) {
        return left_ && find_file(left_->files, file.path) == nullptr && !may_be_late_write(file);
      });
      return files;
    }
    const auto withdrawal = history_.withdrawal.value_or(journal::Withdrawal{});
    if (withdrawal.is_cleared) return {};
    // All state is the lane's, so what later jobs have added to it goes too.
    auto left = attempt_files_.matching(order_.files.state);
    append(left, withdrawal.seal.snapshot.files);
    std::erase_if(left, [&](const FileRecord& file) {
      const auto* old = find_file(before_.files, file.path);
      return old != nullptr && attempt_files_.are_untouched({*old});
    });
    return attempt_files_.without_rivals(by_path(std::move(left)));
  }

  void roll_back() {
    const auto stays = [&](const FileRecord& file) {
      return resumed_.contains(file.path) || edits_.contains(file.path);
    };
    auto left = left_behind();
    std::erase_if(left, [&](const FileRecord& file) {
      return stays(file) ||
             (inputs_.has(file.path) ? find_file(inputs_.damaged(), file.path) == nullptr : is_redone(file));
    });

    // Inputs are put back by their seals; anything else that was there before, by its copy.
    std::set<std::string> restored;
    for (auto file : before_.files) {
      if (file.sha256.empty() && was_sealed()) file.sha256 = inputs_.hash_of_kept_version(file);
      const bool was_changed = find_file(left, file.path) != nullptr;
      const bool was_removed = !file.sha256.empty() && !attempt_files_.look_at(file.path);
      if (inputs_.has(file.path) || stays(file) || !(was_changed || was_removed)) continue;
      // An older run's checkpoint is no loss.
      if (file.sha256.empty() && time_of(attempt_files_, file.path)) continue;
      restore_older(file);
      restored.insert(file.path);
    }
    for (const auto& file : left) {
      if (!restored.contains(file.path)) attempt_files_.quarantine(file.path);
    }
    remove_new_folders();
    if (resumed_.empty() && edits_.empty()) attempt_files_.mark(attempt_files_.attempt, journal::Mark::rolled_back);
  }

  void restore_older(FileRecord file) {
    // A link whose file stands as it was needs no copy.
    if (file.sha256.empty() && !file.link.empty()) {
      const auto target = attempt_files_.look_at(host::Path(file.path).parent_path() / file.link);
      if (target && target->inode == file.inode && target->modified_ns == file.modified_ns && target->size == file.size)
        file.size = -1;
    }
    if ((!file.has_content() || !file.sha256.empty()) && attempt_files_.restore(file, attempt_files_.kept_folder()))
      return;
    throw Failure(
        "it cannot be rolled back: an earlier attempt changed {}, of which there is no copy. List files that change in "
        "place under SEAL.STATE",
        file.path);
  }

  // A model may take an empty folder for a restart.
  void remove_new_folders() {
    for (const auto& glob : before_.globs) {
      for (const auto& folder : attempt_files_.machine.glob_empty_folders(order_.work_dir, glob)) {
        if (std::ranges::count(before_.empty_folders, folder) == 0)
          attempt_files_.machine.remove_empty_folder(attempt_files_.in_work_dir(folder));
      }
    }
  }

  AttemptFiles& attempt_files_;
  const journal::Order& order_;
  const journal::JobRecord& history_;
  const std::set<std::string>& resumed_;
  const journal::Attempt* last_;
  SealedInputs inputs_;
  journal::Lineage lineage_;
  journal::Snapshot before_;
  std::optional<journal::Snapshot> left_;
  std::set<std::string> edits_;
};

}  // namespace

const journal::Attempt* last_at_work(const journal::JobRecord& history) {
  for (const auto& attempt : std::views::reverse(history.attempts)) {
    if (attempt.has_started_script) return &attempt;
    if (attempt.has_rolled_back) break;
  }
  return nullptr;
}

Prepared prepare(AttemptFiles& attempt_files, const journal::JobRecord& history, const std::set<std::string>& resumed) {
  return Rollback(attempt_files, history, resumed).run();
}

}  // namespace stint::runner
