#include "engine/runner/files/tidying.hpp"

#include <fmt/core.h>

#include <ranges>
#include <set>

#include "base/paths.hpp"
#include "engine/runner/files/checkpoint.hpp"

namespace stint::runner {
namespace {

using journal::FileRecord;

host::Path consumed_folder(const AttemptFiles& attempt_files, const std::string& job) {
  return journal::Aside{attempt_files.order.aside_dir}.consumed(job);
}

// What the jobs of the lane that are kept still need.
struct Needed {
  Files files;
  std::set<host::Path> reached;    // Where those lead.
  std::set<host::Path> own_links;  // The newest job has written its restarts through these, as to another disk.
};

// Only what its job has made, and is still as it was sealed, is deleted. Nothing goes that another seal lists, or
// reaches through a link.
void free_restarts(AttemptFiles& attempt_files, const journal::Outdated& outdated, const Needed& needed) {
  const auto record = attempt_files.ledger.read(outdated.job);
  const auto& seal = record.seal;
  if (!seal || record.is_freed) return;
  const journal::Relocated freed{.by = attempt_files.order.job, .freed = seal->attempt};
  if (seal->attempt == 0) return attempt_files.ledger.relocate(outdated.job, freed);  // Nobody saw who wrote its files.
  Files listed;
  for (const auto& reader : outdated.readers) {
    auto other = attempt_files.ledger.seal(reader);
    if (!other) return;
    append(listed, std::move(other->snapshot.files));
  }
  listed = by_path(std::move(listed));
  std::vector<host::Path> going;
  bool is_all = true;
  for (const auto& file : attempt_files.without_rivals(seal->snapshot.files)) {
    if (!file.is_restart || file.is_state || file.is_retained || find_file(needed.files, file.path) != nullptr ||
        find_file(listed, file.path) != nullptr ||
        !std::ranges::includes(needed.own_links,
                               links_above(attempt_files.machine.host(), file.path, attempt_files.order.work_dir)))
      continue;
    bool is_reached = false;
    for (auto path = real_path(file.path); path.has_relative_path(); path = path.parent_path())
      is_reached = is_reached || needed.reached.contains(path);
    is_all = is_all && !is_reached;
    if (!is_reached && file.has_content() &&
        (attempt_files.are_untouched({file}) || attempt_files.damaged({file}).empty()))
      going.emplace_back(file.path);
  }
  if (!going.empty())
    attempt_files.say(fmt::format("RETAIN frees {} of {}, such as {}", count_of(std::ssize(going), "restart file"),
                                  outdated.job, going[0].string()));
  std::set<host::Path> folders;
  const auto& globs = attempt_files.order.files.restarts;
  const bool seals_folders = std::ranges::any_of(globs, [](const std::string& glob) { return glob.ends_with('/'); });
  for (const auto& file : going) {
    attempt_files.machine.host().remove_file(file);
    for (auto folder = file.parent_path();
         seals_folders && path_below(folder, attempt_files.order.work_dir).value_or(".") != ".";
         folder = folder.parent_path())
      folders.insert(folder);
  }
  for (const auto& folder : std::views::reverse(folders)) attempt_files.machine.remove_empty_folder(folder);
  if (is_all) attempt_files.ledger.relocate(outdated.job, freed);
}

}  // namespace

Files claim_consumed(AttemptFiles& attempt_files, const Files& sound_inputs) {
  const auto& order = attempt_files.order;
  if (order.files.consumes.empty()) return {};
  std::set<std::string> sealed;
  auto unclaimed = attempt_files.matching(order.files.consumes);
  for (const auto& maker : std::views::reverse(order.makers)) {
    const auto seal = attempt_files.ledger.seal(maker);
    if (!seal) continue;
    Files files;
    Files unchecked;
    for (const auto& file : seal->snapshot.files) {
      if (find_file(unclaimed, file.path) == nullptr) continue;
      const auto* input = find_file(sound_inputs, file.path);
      if (input == nullptr || input->sha256 != file.sha256) unchecked.push_back(file);
      files.push_back(file);
    }
    // One that has changed since is somebody else's by now.
    const auto changed = by_path(attempt_files.damaged(unchecked));
    std::erase_if(files, [&](const FileRecord& file) { return find_file(changed, file.path) != nullptr; });
    if (files.empty()) continue;
    journal::Consumed consumed{order.job, seal->attempt};
    for (const auto& file : files) {
      attempt_files.keep_copy(file, consumed_folder(attempt_files, order.job));
      consumed.paths.push_back(file.path);
      sealed.insert(file.path);
    }
    attempt_files.ledger.relocate(maker, {.by = order.job, .consumed = consumed});
  }
  std::erase_if(unclaimed, [&](const FileRecord& file) { return sealed.contains(file.path); });
  attempt_files.hash(unclaimed);
  for (const auto& file : unclaimed) attempt_files.keep_copy(file, consumed_folder(attempt_files, order.job));
  return unclaimed;
}

std::vector<std::pair<journal::BadInput, FileRecord>> consumed_earlier(AttemptFiles& attempt_files) {
  std::vector<std::pair<journal::BadInput, FileRecord>> found;
  for (const auto& maker : std::views::reverse(attempt_files.order.makers)) {
    const auto seal = attempt_files.attempt > 1 ? attempt_files.ledger.seal(maker) : std::nullopt;
    if (!seal) continue;
    for (const auto& consumed : attempt_files.ledger.read(maker).consumed(seal->attempt)) {
      for (const auto& file : seal->snapshot.files) {
        // The lane may have changed its state since, and has a right to.
        if (consumed.by == attempt_files.order.job && consumed.lists(file.path) &&
            !(file.is_state && attempt_files.look_at(file.path)))
          found.push_back({{maker, seal->attempt}, file});
      }
    }
  }
  return found;
}

Strings MovedFiles::consumers(const journal::BadInput& maker, const FileRecord& file) {
  const auto [entry, is_new] = consumed_.try_emplace(maker.job);
  if (is_new) entry->second = attempt_files_.ledger.read(maker.job).consumed(maker.attempt);
  Strings jobs;
  for (const auto& consumed : entry->second) {
    if (consumed.lists(file.path)) jobs.push_back(consumed.by);
  }
  return jobs;
}

const std::multimap<std::string, host::Path>& MovedFiles::places_by_hash(const std::string& consumer) {
  const auto [entry, is_new] = places_.try_emplace(consumer);
  if (!is_new) return entry->second;
  const auto& order = attempt_files_.order;
  const bool is_own = consumer == order.job;
  const auto history = is_own ? history_ : attempt_files_.ledger.read(consumer);
  const auto seal = history.seal.value_or(history.withdrawal.value_or(journal::Withdrawal{}).seal);
  for (const auto& file : seal.snapshot.files) {
    entry->second.emplace(file.sha256, file.path);
    // A rerun has put them aside.
    for (const int attempt : {seal.attempt, is_own ? attempt_files_.attempt : seal.attempt + 1})
      entry->second.emplace(file.sha256,
                            journal::Aside{order.aside_dir}.quarantined(consumer, attempt, file.path, order.work_dir));
  }
  return entry->second;
}

bool MovedFiles::bring_back(const journal::BadInput& maker, const FileRecord& file) {
  return std::ranges::any_of(consumers(maker, file),
                             [&](const std::string& consumer) { return bring_back_from(consumer, file); });
}

bool MovedFiles::bring_back_from(const std::string& consumer, const FileRecord& file) {
  if (attempt_files_.restore_from(file, consumed_folder(attempt_files_, consumer) / file.sha256)) return true;
  const auto [first, last] = places_by_hash(consumer).equal_range(file.sha256);
  return std::any_of(first, last, [&](const auto& place) { return attempt_files_.restore_from(file, place.second); });
}

void tidy_up(AttemptFiles& attempt_files, const journal::Seal& seal) {
  const auto& order = attempt_files.order;
  drop_checkpoint(attempt_files);
  if (!order.files.consumes.empty()) attempt_files.remove_copies(consumed_folder(attempt_files, order.job));
  if (!order.expired.empty()) attempt_files.remove_copies(attempt_files.kept_folder(order.expired));
  if (order.outdated.empty()) return;
  Needed needed{seal.snapshot.files};
  for (const auto& file : seal.snapshot.files) {
    if (file.is_restart && !file.is_retained && file.has_content())
      needed.own_links.merge(links_above(attempt_files.machine.host(), file.path, attempt_files.order.work_dir));
  }
  for (const auto& job : order.retained)
    append(needed.files, attempt_files.ledger.seal(job).value_or(journal::Seal{}).snapshot.files);
  needed.files = by_path(std::move(needed.files));
  for (const auto& file : needed.files) {
    // A link to a folder that holds the job's own restarts, such as one to another disk, needs no older ones.
    const auto is_below = [&](const FileRecord& other) {
      return other.has_content() && other.path.starts_with(file.path + "/");
    };
    if (file.has_content() || std::ranges::none_of(needed.files, is_below)) needed.reached.insert(real_path(file.path));
  }
  for (const auto& outdated : order.outdated) free_restarts(attempt_files, outdated, needed);
}

}  // namespace stint::runner
