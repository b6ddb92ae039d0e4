#include "engine/runner/files/rollback.hpp"

#include <fmt/core.h>

#include <ranges>

#include "engine/runner/files/own_checkpoints.hpp"
#include "engine/runner/files/ownership.hpp"
#include "engine/runner/files/sealed_inputs.hpp"
#include "engine/runner/files/workspace.hpp"
#include "engine/runner/tracking/originals.hpp"
#include "engine/runner/tracking/tracking.hpp"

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
    writes_ = last_->writes;
  }

  Prepared run() {
    // First, since other paths may lead through them.
    if (!was_sealed()) restore_folder_links(before_.files);
    restore_folder_links(inputs_.all());
    if (was_sealed()) find_edits_since_seal();
    cut_back_grown_files();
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
      if (!file.has_content() && !resumed_.contains(file.path) && !is_made_folder(file.path))
        std::ignore = attempt_files_.restore_from(file, {});
    }
  }

  [[nodiscard]] bool is_made_folder(const std::string& path) const {
    return writes_ && std::ranges::count(writes_->made_folders, path) > 0;
  }

  void cut_back_grown_files() {
    for (auto file : writes_ ? before_.files : Files{}) {
      const auto* original = find_file(writes_->originals, file.path);
      const bool is_carried = file.has_grown && std::ranges::binary_search(before_.resumed, file.path);
      if (!(is_carried || (original != nullptr && original->has_grown)) || resumed_.contains(file.path) ||
          is_anothers_by_now(file) || may_be_edited(file.path))
        continue;
      if (const auto* input = find_file(inputs_.all(), file.path); input != nullptr && file.sha256.empty())
        file.sha256 = input->sha256;
      if (cut_back(attempt_files_, file, was_sealed())) settled_.insert(file.path);
    }
  }

  // Whether somebody may have changed the file since the last attempt, by more than a touch.
  bool may_be_edited(const std::string& path) {
    const auto current = was_sealed() ? std::nullopt : attempt_files_.look_at(path);
    const auto* left = left_ ? find_file(left_->files, path) : nullptr;
    const bool may_be_touched = current && left != nullptr && left->sha256.empty() && left->size == current->size &&
                                left->inode == current->inode;
    return current && left != nullptr && !may_be_touched && !is_explained(*current);
  }

  // Whether a job whose work stands has written the file since the last attempt did.
  bool is_anothers_by_now(const FileRecord& file) {
    if (is_redone(file)) return true;
    if (!writes_ || !was_sealed() || !history_.withdrawal) return false;
    const Time sealed = history_.withdrawal->seal.sealed;
    if (!writers_) writers_.emplace(attempt_files_, sealed);
    return writers_->last_changed_by(file.path) || std::ranges::any_of(order_.parents, [&](const std::string& parent) {
             if (lineage_.seal_of(parent).sealed <= sealed) return false;
             const auto record = attempt_files_.ledger.recall(parent);
             const auto& theirs = record.worker_of(lineage_.seal_of(parent)).writes;
             return theirs && theirs->has(file.path) &&
                    find_file(lineage_.seal_of(parent).snapshot.files, file.path) == nullptr;
           });
  }

  // An ancestor that has run again since may have written files that match, even the very one that this job overwrites.
  bool is_redone(const FileRecord& file) {
    const auto current = attempt_files_.look_at(file.path);
    const auto* own = history_.withdrawal ? find_file(history_.withdrawal->seal.snapshot.files, file.path) : nullptr;
    return current && (own == nullptr || !has_same_stamp(*own, *current)) && lineage_.has_sealed(*current);
  }

  // Whether one of the last attempt's ranks may have written it after the runner's last look.
  [[nodiscard]] bool may_be_late_write(const FileRecord& file) const {
    return !last_->ending || (!(left_ && last_->ending->is_quiet) &&
                              time_of_writing(file) <= last_->ending->ended + journal::kLongestDying);
  }

  // Whether the file is as this campaign's jobs have left it.
  bool is_explained(const FileRecord& current) {
    const auto* left = left_ ? find_file(left_->files, current.path) : nullptr;
    if (last_ != nullptr && ((left != nullptr && has_same_stamp(*left, current)) || may_be_late_write(current)))
      return true;
    if (left != nullptr && !left->sha256.empty() && attempt_files_.damaged({*left}).empty()) return true;
    // An attempt that never reached its script may still have restored a checkpoint's files.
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
          settled_.contains(file.path) || find_file(left_->files, file.path) == nullptr)
        continue;
      if (const auto current = edited(file); current && !attempt_files_.damaged({file}).empty()) {
        edits_.insert(file.path);
        inputs_.bad.push_back({order_.job, last_->number, *current});
      }
    }
  }

  // A setting is often changed just before a rerun, in a file that the job rewrites itself.
  void find_edits_since_seal() {
    Writers writers(attempt_files_, 0);
    for (const auto& file : writes_&& attempt_files_.machine.can_track() ? writes_->originals : Files{}) {
      const auto now = file.is_auto && !file.has_grown ? attempt_files_.look_at(file.path) : std::nullopt;
      if (!now || !now->has_content() || !writers.is_edited(*now) || is_redone(*now) ||
          (!file.sha256.empty() && attempt_files_.damaged({file}).empty()))
        continue;
      edited_since_seal_.push_back(file.path);
      settled_.insert(file.path);
      inputs_.leave_out(file.path);
    }
  }

  Files left_by_unsealed_attempt(Ownership& ownership) {
    auto files = ownership.matching(before_.globs);
    std::erase_if(files, [&](const FileRecord& file) {
      // What was written through a link is put back where it lies.
      const bool is_way_to_it = writes_ && !file.link.empty() && !writes_->has(file.path) &&
                                find_file(before_.files, file.path) != nullptr &&
                                find_file(before_.files, file.path)->sha256.empty() && ownership.leads_to_own(file);
      return is_way_to_it || (left_ && find_file(left_->files, file.path) == nullptr && !may_be_late_write(file));
    });
    return files;
  }

  // All state is the lane's, so what later jobs have added to it goes too.
  Files state_of_lane() {
    auto files = attempt_files_.matching(order_.files.state);
    std::set<std::string> written;
    for (auto record = history_; !files.empty() && !record.attempts.empty();) {
      for (const auto& attempt : record.attempts) {
        if (!attempt.has_started_script) continue;
        if (!attempt.writes || !attempt.writes->blind.empty()) return files;
        written.insert(attempt.writes->paths.begin(), attempt.writes->paths.end());
      }
      record = record.next().empty() ? journal::JobRecord{} : attempt_files_.ledger.read(record.next());
    }
    std::erase_if(files, [&](const FileRecord& file) { return !written.contains(file.path); });
    return files;
  }

  Files left_by_sealed_attempt() {
    const auto withdrawal = history_.withdrawal.value_or(journal::Withdrawal{});
    if (withdrawal.is_cleared) return {};
    auto left = state_of_lane();
    std::ranges::copy_if(withdrawal.seal.snapshot.files, std::back_inserter(left),
                         [&](const FileRecord& file) { return !file.is_auto; });
    std::erase_if(left, [&](const FileRecord& file) {
      const auto* old = find_file(before_.files, file.path);
      return old != nullptr && attempt_files_.are_untouched({*old});
    });
    return attempt_files_.without_rivals(by_path(std::move(left)));
  }

  Files left_behind(Ownership& ownership) {
    auto left = was_sealed() ? left_by_sealed_attempt() : left_by_unsealed_attempt(ownership);
    // The daemon has seen to what the globs of a job that was reset name.
    auto listed = was_sealed() && history_.withdrawal ? history_.withdrawal->seal.snapshot.files : Files{};
    std::erase_if(listed, [](const FileRecord& file) { return file.is_auto; });
    append(listed, left);
    for (auto& file : ownership.others_than(listed)) {
      if (!is_anothers_by_now(file)) left.push_back(std::move(file));
    }
    std::erase_if(left, [&](const FileRecord& file) {
      return stays(file) ||
             (inputs_.has(file.path) ? find_file(inputs_.damaged(), file.path) == nullptr : is_redone(file));
    });
    return by_path(std::move(left));
  }

  [[nodiscard]] bool stays(const FileRecord& file) const {
    return resumed_.contains(file.path) || edits_.contains(file.path) || settled_.contains(file.path);
  }

  void roll_back() {
    Ownership ownership(attempt_files_, before_, writes_);
    const auto left = left_behind(ownership);
    const auto is_original = [&](const FileRecord& file) {
      return writes_ && find_file(writes_->originals, file.path) != nullptr;
    };
    // Inputs are put back by their seals; anything else that was there before, by its copy.
    Files older;
    for (auto file : before_.files) {
      if (file.sha256.empty() && was_sealed()) file.sha256 = inputs_.hash_of_kept_version(file);
      const bool was_changed = find_file(left, file.path) != nullptr;
      const bool was_removed = (!file.sha256.empty() || is_original(file)) && !attempt_files_.look_at(file.path);
      if (inputs_.has(file.path) || stays(file) || !(was_changed || was_removed) || ownership.is_ignored(file.path))
        continue;
      // An older run's checkpoint is no loss.
      if (!file.sha256.empty() || !time_of(attempt_files_, file.path)) older.push_back(std::move(file));
    }
    for (const auto& file : left) {
      // Without a copy, an input may yet turn out to have only grown.
      const bool may_be_cut_back = inputs_.has(file.path) && is_original(file) && !was_sealed();
      if (find_file(older, file.path) == nullptr && !may_be_cut_back) attempt_files_.quarantine(file.path);
    }
    put_folders_back();
    Strings lost;
    for (const auto& file : older) {
      if (restore_older(file)) {
        if (is_original(file)) set_modified(file);
      } else if (!have_made_again(file)) {
        lost.push_back(file.path);
      }
    }
    remove_new_folders();
    if (writes_ && order_.files.seals_all && !writes_->blind.empty() && !was_sealed())
      std::ranges::move(ownership.unexplained(last_->claimed_ns), std::back_inserter(lost));
    ask_about(lost);
    name_the_rest();
    if (resumed_.empty() && edits_.empty() && !awaits_makers_)
      attempt_files_.mark(attempt_files_.attempt, journal::Mark::rolled_back);
  }

  bool restore_older(FileRecord file) {
    // A link whose file stands as it was needs no copy.
    if (file.sha256.empty() && !file.link.empty()) {
      const auto target = attempt_files_.look_at(host::Path(file.path).parent_path() / file.link);
      if (target && target->inode == file.inode && target->modified_ns == file.modified_ns && target->size == file.size)
        file.size = -1;
    }
    return (!file.has_content() || !file.sha256.empty()) && attempt_files_.restore(file, attempt_files_.kept_folder());
  }

  // Leaves a file that an ancestor has sealed to the daemon, which runs that job again.
  bool have_made_again(const FileRecord& file) {
    const auto sealed = lineage_.last_version(file.path);
    if (!sealed || sealed->file.size != file.size) return false;
    if (attempt_files_.damaged({sealed->file}).empty() || cut_back(attempt_files_, sealed->file, was_sealed()))
      return true;
    inputs_.bad.push_back(
        {sealed->job, sealed->attempt, attempt_files_.look_at(file.path).value_or(FileRecord{file.path})});
    return awaits_makers_ = true;
  }

  void ask_about(const Strings& lost) {
    if (lost.empty() && edited_since_seal_.empty()) return;
    const bool has_agreed = std::ranges::any_of(history_.attempts, [&](const journal::Attempt& attempt) {
      return attempt.number > last_->number && attempt.ending && attempt.ending->is_question && attempt.has_new_budget;
    });
    if (has_agreed) {
      auto both = lost;
      std::ranges::copy(edited_since_seal_, std::back_inserter(both));
      return attempt_files_.say("these are not rolled back, and you have agreed to that: " + some_of(both));
    }
    if (!edited_since_seal_.empty())
      throw Question(
          "{} has been edited, and the job changes that too, so it cannot be rolled back. Make it what the job is to "
          "start from, or remove it to get back the version from before the job{}",
          some_of(edited_since_seal_),
          lost.empty() ? "" : ". There is no copy from before of " + some_of(lost) + ", so put that right too");
    const bool is_seen = writes_ && writes_->blind.empty();
    throw Question(
        "it cannot be rolled back: attempt {} {} changed {}, and there is no copy from before. Put back or remove what "
        "the job must not meet, and `stint retry` it: it then goes on with the files as they are. {}",
        last_->number, is_seen ? "has" : "may have", some_of(lost),
        is_seen && was_sealed()
            ? "SEAL.KEEP says for how many chunks copies stay, and SEAL.IGNORE which files need none."
        : is_seen
            ? "From now on, stint copies such files."
            : "For later jobs, list new files under SEAL.OUTPUTS, and those that change in place under SEAL.STATE.");
  }

  void name_the_rest() {
    if (!writes_) return;
    const auto name = [&](Strings paths, std::string_view why) {
      std::erase_if(paths, [&](const std::string& path) { return !attempt_files_.look_at(path); });
      if (!paths.empty()) attempt_files_.say(fmt::format("not rolled back, since {}: {}", why, some_of(paths)));
    };
    name(writes_->elsewhere, "they lie outside the campaign's folders");
    name(writes_->shared, "another job has written them too");
    name(writes_->young, "somebody else has made them");
  }

  // A checkpoint may count on a folder that is still empty.
  void put_folders_back() {
    if (!writes_) return;
    std::error_code not_empty;
    for (const auto& folder : std::views::reverse(writes_->made_folders)) {
      if (resumed_.empty() && !attempt_files_.look_at(folder)) std::filesystem::remove(folder, not_empty);
    }
    for (const auto& folder : writes_->removed_folders) std::filesystem::create_directories(folder, not_empty);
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
  std::optional<journal::Writes> writes_;
  std::optional<Writers> writers_;
  std::set<std::string> edits_;
  std::set<std::string> settled_;  // They have been cut back, or must stay as they are.
  Strings edited_since_seal_;
  bool awaits_makers_ = false;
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
