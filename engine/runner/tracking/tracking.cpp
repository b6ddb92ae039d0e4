#include "engine/runner/tracking/tracking.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/journal/lineage.hpp"
#include "engine/runner/files/rollback.hpp"
#include "engine/runner/tracking/originals.hpp"
#include "engine/runner/tracking/writers.hpp"

namespace stint::runner {
namespace {

using journal::Habit;

host::Path folder_of(const AttemptFiles& attempt_files, int attempt) {
  return journal::Aside{attempt_files.order.aside_dir}.tracking(attempt_files.order.job, attempt);
}

bool is_file(const Inode& inode) { return S_ISREG(inode.mode) || S_ISLNK(inode.mode); }

// The logs have the paths from before a move of the run directory.
void follow_move(WriteLog& log, const std::string& from, const std::string& to) {
  std::map<std::string, WriteLog::Met> moved;
  for (const auto& [path, met] : log.paths)
    moved[path.starts_with(from + "/") ? to + path.substr(from.size()) : path] = met;
  log.paths = std::move(moved);
}

}  // namespace

std::optional<journal::Writes> previous_writes(const AttemptFiles& attempt_files) {
  const auto& guards = attempt_files.order.guards;
  const auto previous = std::ranges::find_if(guards, &journal::Guard::is_previous);
  if (previous == guards.end()) return std::nullopt;
  const auto record = attempt_files.ledger.recall(previous->job);
  return record.seal ? record.worker_of(*record.seal).writes : std::nullopt;
}

Tracking::Tracking(const AttemptFiles& attempt_files, const journal::Attempt& attempt, const journal::Snapshot& before)
    : attempt_files_(attempt_files),
      before_(before),
      folder_(folder_of(attempt_files, attempt.number)),
      log_(folder_),
      folders_(attempt_files.folders()),
      previous_(previous_writes(attempt_files).value_or(journal::Writes{})) {
  if (attempt.ending && !before.tracked_from.empty())
    follow_move(log_, before.tracked_from.substr(kTrackedFromStart.size()), folders_.real_aside_dir());
  folders_.forget_links();
  writes.blind = log_.blind;
  writes.habits = previous_.habits;
  if (attempt.ending && attempt.ending->outcome == journal::Outcome::node_fail) writes.blind = "a node that failed";
  for (const auto& file : log_.paths.empty() ? Files{} : before.files) folders_.add_spelling(file.path);
  for (const auto& [real, met] : log_.paths) add(real, met);
  set_shared_apart(attempt.claim.started);
  std::ranges::copy_if(before.resumed, std::back_inserter(writes.paths),
                       [&](const std::string& path) { return attempt_files.look_at(path).has_value(); });
  for (auto* list : {&writes.paths, &writes.elsewhere, &writes.shared}) {
    std::ranges::sort(*list);
    list->erase(std::ranges::unique(*list).begin(), list->end());
  }
}

void Tracking::add(const std::string& real, const WriteLog::Met& met) {
  const auto path = folders_.spelled(real);
  if (folders_.is_ignored(real)) return;
  // A link may have taken the place of one of its folders since.
  auto now = inode_at(real);
  if (now && folders_.real(real) != real) now.reset();
  const auto& was = met.inode;
  const bool is_untouched = now && now->number == was.number &&
                            (S_ISDIR(was.mode) || (now->size == was.size && now->modified_ns == was.modified_ns));
  if (is_untouched) {
    if (log_.rewritable.contains(was.number) && was.size > kSmallFileBytes) learn(real, Habit::read);
    return;
  }
  if (met.kind == kElsewhere || met.kind == kYoung) {
    if (now && is_file(*now)) (met.kind == kElsewhere ? writes.elsewhere : writes.young).push_back(path);
    return;
  }
  const bool was_folder = met.kind == kOriginal && S_ISDIR(was.mode);
  if (was_folder) writes.removed_folders.push_back(path);
  if (now && (is_file(*now) || !was_folder)) (is_file(*now) ? writes.paths : writes.made_folders).push_back(path);
  if (now && now->size > kSmallFileBytes) learn(real, Habit::written);
  if (met.kind == kOriginal && !was_folder && !std::ranges::binary_search(before_.resumed, path))
    changed_[path] = {real, was, now && is_file(*now)};
}

void Tracking::set_shared_apart(Time since) {
  constexpr Time kClocksApart = 5 * kSecond;
  Writers writers(attempt_files_, since);
  journal::Lineage lineage(attempt_files_.ledger, attempt_files_.order.parents);
  const auto is_shared = [&](const std::string& path) {
    const auto real = folders_.real(path);
    const auto met = log_.paths.find(real);
    // A Fortran program opens for writing what it only reads. Of two, the writer is the one whose lane made the file.
    const bool may_be_reader =
        met != log_.paths.end() && log_.rewritable.contains(met->second.inode.number) && !previous_.has(path);
    return std::ranges::any_of(writers.of(real), [&](const Writers::Writer& other) {
      const bool came_before = other.ended && *other.ended < since + kClocksApart && lineage.is_ancestor(other.job);
      return (other.is_sure || may_be_reader) && !came_before;
    });
  };
  std::erase_if(writes.paths, [&](const std::string& path) {
    if (!is_shared(path)) return false;
    changed_.erase(path);
    writes.shared.push_back(path);
    return true;
  });
}

void Tracking::learn(const std::string& real, Habit habit) {
  constexpr std::size_t kMostHabits = 100;
  const auto kind = kind_of_file(real);
  if (writes.habits.size() < kMostHabits || writes.habits.contains(kind))
    writes.habits[kind] = std::max(writes.habits[kind], habit);
}

void Tracking::keep(const Files& verified, const Files* sealed) {
  Originals originals(attempt_files_, log_, folder_);
  const auto watched = watched_files(previous_);
  for (const auto& [path, changed] : changed_) {
    const auto& was = changed.was;
    const auto* known = find_file(verified, path);
    if (known != nullptr && (known->size != was.size || known->modified_ns != was.modified_ns || !known->link.empty()))
      known = nullptr;
    const bool is_rewritable = log_.rewritable.contains(was.number);
    const bool is_sealed = sealed != nullptr && find_file(*sealed, path) != nullptr;
    const bool is_listed = find_file(before_.files, path) != nullptr;
    const bool was_read = is_rewritable || log_.used.contains(was.number) || S_ISLNK(was.mode) ||
                          !writes.blind.empty() || !std::ranges::binary_search(watched, path);
    // A job that removes a file means to free its room.
    const bool is_restart = known != nullptr && known->is_restart && !known->is_auto;
    if (sealed != nullptr && !(changed.is_there ? was_read || is_listed : is_restart && is_listed)) continue;
    const auto habit = previous_.habits.find(kind_of_file(changed.real));
    auto file = originals.keep({changed.real, was, known != nullptr ? known->sha256 : "",
                                habit != previous_.habits.end() && habit->second == Habit::grown,
                                is_sealed || was.size <= kSmallFileBytes});
    file.path = path;
    file.is_auto = !is_listed;
    if (is_rewritable && was.size > kSmallFileBytes)
      learn(changed.real, file.has_grown ? Habit::grown : Habit::overwritten);
    writes.originals.push_back(std::move(file));
  }
}

void Tracking::keep_originals() {
  keep(before_.files, nullptr);
  writes.is_final = true;
}

void Tracking::keep_originals_for(const Files& sealed, const Files& verified) { keep(verified, &sealed); }

std::map<std::string, Time> Tracking::changed_files() const {
  std::map<std::string, Time> files;
  for (const auto& [path, changed] : changed_) {
    if (changed.is_there) files[path] = changed.was.changed_ns / 1'000'000;
  }
  return files;
}

Strings Tracking::removed_files() const {
  Strings paths;
  for (const auto& [path, changed] : changed_) {
    if (!changed.is_there) paths.push_back(path);
  }
  return paths;
}

void remove_logs(const AttemptFiles& attempt_files, int attempt) {
  std::error_code still_in_use;
  if (!attempt_files.machine.can_track() || attempt_files.order.trial != Trial::none) return;  // certify reads them.

  const auto folder = folder_of(attempt_files, attempt);

  if (!attempt_files.machine.remove_log_folder(folder)) std::filesystem::remove_all(folder, still_in_use);
}

journal::JobRecord with_last_writes(AttemptFiles& attempt_files, journal::JobRecord history) {
  const auto* last = last_at_work(history);
  if (last == nullptr || !last->before || last->before->tracked_from.empty()) return history;
  const int number = last->number;
  const bool was_sealed = history.withdrawal && history.withdrawal->seal.attempt >= number;
  if (!was_sealed && !(last->writes && (last->writes->is_final || !inode_at(folder_of(attempt_files, number))))) {
    Tracking tracking(attempt_files, *last, *last->before);
    tracking.keep_originals();
    const journal::Entry entry = journal::Tracked{number, std::move(tracking.writes)};
    attempt_files.record(entry);
    history = fold({&entry, 1}, std::move(history));
  }
  remove_logs(attempt_files, number);
  return history;
}

std::string some_of(const Strings& paths) {
  constexpr std::size_t kMostNamed = 20;
  if (paths.size() <= kMostNamed) return join(paths, ", ");
  return fmt::format("{} and {} more", join({paths.begin(), paths.begin() + kMostNamed}, ", "),
                     paths.size() - kMostNamed);
}

void tell_leftovers(AttemptFiles& attempt_files, const journal::JobRecord& history) {
  const journal::Snapshot none;
  for (const auto& attempt : history.since_last_seal()) {
    if (!attempt_files.machine.can_track() || !inode_at(folder_of(attempt_files, attempt.number))) continue;
    auto writes = Tracking(attempt_files, attempt, none).writes;
    attempt_files.record(journal::Tracked{attempt.number, writes});
    for (const auto* more : {&writes.shared, &writes.young, &writes.elsewhere})
      std::ranges::copy(*more, std::back_inserter(writes.paths));
    if (!writes.paths.empty())
      attempt_files.say(
          fmt::format("this section has no SEAL, so nothing is rolled back. Attempt {} has left changed: {}",
                      attempt.number, some_of(writes.paths)));
    remove_logs(attempt_files, attempt.number);
  }
}

}  // namespace stint::runner
