#include "engine/runner/rollback.hpp"

#include <map>
#include <ranges>

#include "engine/runner/own_checkpoints.hpp"
#include "engine/runner/tidying.hpp"
#include "engine/runner/workspace.hpp"

namespace stint::runner {
namespace {

using records::FileRecord;

class Rollback {
 public:
  Rollback(Keeper& keeper, const records::History& history, const std::set<std::string>& resumed)
      : keeper_(keeper), order_(keeper.order), history_(history), resumed_(resumed), last_(last_at_work(history)) {}

  Prepared run() {
    find_inputs();
    if (last_ != nullptr) before_ = snapshot_with_declarations(keeper_, last_->number).value_or(records::Snapshot{});
    // First, since other paths may lead through them.
    if (!was_sealed()) restore_folder_links(before_.files);
    restore_folder_links(inputs_);
    damaged_ = by_path(keeper_.damaged(inputs_));
    if (last_ != nullptr) roll_back();
    return mend_inputs();
  }

 private:
  // Once a job was sealed, later ones have run, and a wide glob would match their files too.
  [[nodiscard]] bool was_sealed() const {
    return last_ != nullptr && history_.withdrawal && history_.withdrawal->seal.attempt >= last_->number;
  }

  void find_inputs() {
    for (const auto& guard : std::views::reverse(order_.guards)) {
      const auto seal = keeper_.ledger.seal(guard.job);
      if (!seal) throw Stopped();  // The daemon has withdrawn it since the job was claimed.
      for (const auto& file : seal->snapshot.files) {
        // A newer seal speaks for a path even where this job does not guard it there.
        const bool is_newest = sealed_by_.emplace(file.path, records::BadInput{guard.job, seal->attempt}).second;
        if (is_newest && (file.is_restart ? guard.restarts : guard.outputs)) inputs_.push_back(file);
      }
    }
    for (auto& [maker, file] : consumed_earlier(keeper_)) {
      sealed_by_.emplace(file.path, maker);
      inputs_.push_back(std::move(file));
    }
    std::erase_if(inputs_, [&](const FileRecord& file) { return resumed_.contains(file.path); });
    inputs_ = by_path(std::move(inputs_));
  }

  void restore_folder_links(const Files& files) {
    for (const auto& file : files) {
      if (!file.has_content() && !resumed_.contains(file.path)) std::ignore = keeper_.restore_from(file, {});
    }
  }

  Files left_behind() {
    if (!was_sealed()) {
      auto files = keeper_.written_since(keeper_.matching(before_.globs), before_.files);
      if (const auto own = keeper_.ledger.snapshot(order_.job, last_->number, records::Moment::left))
        std::erase_if(files, [&](const FileRecord& file) { return find_file(own->files, file.path) == nullptr; });
      return files;
    }
    const auto withdrawal = history_.withdrawal.value_or(records::Withdrawal{});
    if (withdrawal.is_cleared) return {};
    // All state is the lane's, so what later jobs have added to it goes too.
    auto left = keeper_.matching(order_.files.state);
    append(left, withdrawal.seal.snapshot.files);
    std::erase_if(left, [&](const FileRecord& file) {
      const auto* old = find_file(before_.files, file.path);
      return old != nullptr && keeper_.are_untouched({*old});
    });
    return by_path(std::move(left));
  }

  void roll_back() {
    auto left = left_behind();
    // An ancestor that has run again since may have written files that match, even the very one that this job
    // overwrites.
    const auto redone = left.empty() ? Files{} : keeper_.ledger.redone_files(order_.job);
    std::erase_if(left, [&](const FileRecord& file) {
      const auto is_it = [&](const FileRecord& other) {
        return other.path == file.path && has_same_stamp(other, file);
      };
      if (resumed_.contains(file.path)) return true;
      return find_file(inputs_, file.path) != nullptr ? find_file(damaged_, file.path) == nullptr
                                                      : std::ranges::any_of(redone, is_it);
    });

    // Inputs are put back by their seals; anything else that was there before, by its copy.
    std::set<std::string> restored;
    for (const auto& file : before_.files) {
      const bool was_changed = find_file(left, file.path) != nullptr;
      const bool was_removed = !file.sha256.empty() && !keeper_.look_at(file.path);
      if (find_file(inputs_, file.path) != nullptr || resumed_.contains(file.path) || !(was_changed || was_removed))
        continue;
      // An older run's checkpoint is no loss.
      if (file.sha256.empty() && time_of(keeper_, file.path)) continue;
      restore_older(file);
      restored.insert(file.path);
    }
    for (const auto& file : left) {
      if (!restored.contains(file.path)) keeper_.quarantine(file.path);
    }
    remove_new_folders();
    if (resumed_.empty()) keeper_.ledger.mark(order_.job, keeper_.attempt, records::Mark::rolled_back);
  }

  void restore_older(FileRecord file) {
    // A link whose file stands as it was needs no copy.
    if (file.sha256.empty() && !file.link.empty()) {
      const auto target = keeper_.look_at(host::Path(file.path).parent_path() / file.link);
      if (target && target->inode == file.inode && target->modified_ns == file.modified_ns && target->size == file.size)
        file.size = -1;
    }
    if ((!file.has_content() || !file.sha256.empty()) && keeper_.restore(file, keeper_.kept_folder())) return;
    throw Failure(
        "it cannot be rolled back: an earlier attempt changed {}, of which there is no copy. List files that change in "
        "place under SEAL.STATE",
        file.path);
  }

  // A model may take an empty folder for a restart.
  void remove_new_folders() {
    for (const auto& glob : before_.globs) {
      for (const auto& folder : keeper_.site.glob_empty_folders(order_.work_dir, glob)) {
        if (std::ranges::count(before_.empty_folders, folder) == 0)
          keeper_.site.remove_empty_folder(keeper_.in_work_dir(folder));
      }
    }
  }

  Prepared mend_inputs() {
    Prepared result;
    MovedFiles moved(keeper_, history_);
    for (const auto& file : before_.inputs) {
      if (!keeper_.look_at(file.path) && !moved.bring_back_from(order_.job, file))
        keeper_.say("there is no copy of " + file.path);
    }
    std::set<std::string> tidied;
    for (const auto& file : damaged_) {
      auto maker = sealed_by_.at(file.path);
      if (keeper_.restore(file, keeper_.kept_folder())) continue;
      // A true restart is needed wherever it has gone.
      if ((!file.is_restart || file.is_state) && moved.is_consumed_by_other(maker, file)) {
        tidied.insert(file.path);
      } else if (!moved.bring_back(maker, file)) {
        maker.found = keeper_.look_at(file.path).value_or(FileRecord{file.path});
        result.bad.push_back(std::move(maker));
      }
    }
    std::erase_if(inputs_, [&](const FileRecord& file) { return tidied.contains(file.path); });
    result.inputs = std::move(inputs_);
    return result;
  }

  Keeper& keeper_;
  const records::Order& order_;
  const records::History& history_;
  const std::set<std::string>& resumed_;
  const records::Attempt* last_;
  records::Snapshot before_;
  std::map<std::string, records::BadInput> sealed_by_;
  Files inputs_;
  Files damaged_;
};

}  // namespace

const records::Attempt* last_at_work(const records::History& history) {
  for (const auto& attempt : std::views::reverse(history.attempts)) {
    if (attempt.has_started_script) return &attempt;
    if (attempt.has_rolled_back) break;
  }
  return nullptr;
}

Prepared prepare(Keeper& keeper, const records::History& history, const std::set<std::string>& resumed) {
  return Rollback(keeper, history, resumed).run();
}

}  // namespace stint::runner
