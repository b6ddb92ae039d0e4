#include "engine/runner/files/attempt_files.hpp"

#include <fmt/core.h>

#include <ranges>

#include "base/paths.hpp"
#include "base/size.hpp"
#include "spec/glob_overlap.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {

using journal::FileRecord;

std::vector<host::Path> folders_written_by(const journal::Order& order) {
  std::set<host::Path> folders{order.work_dir};
  for (const auto* globs : {&order.files.restarts, &order.files.outputs, &order.files.state}) {
    for (const auto& glob : *globs)
      folders.insert(host::Path(fixed_start(host::whole_glob(order.work_dir, glob))).parent_path());
  }
  return {folders.begin(), folders.end()};
}

CampaignFolders& AttemptFiles::folders() const { return folders_ ? *folders_ : folders_.emplace(order); }

void AttemptFiles::say(const std::string& text) const {
  machine.append(ledger.layout.log(order.job, attempt), "stint: " + text + "\n");
}

host::Path AttemptFiles::in_work_dir(const std::string& name) const {
  return (host::Path(order.work_dir) / name).lexically_normal();
}

host::Path AttemptFiles::kept_folder(const std::string& job) const { return journal::Aside{order.aside_dir}.kept(job); }

std::optional<FileRecord> AttemptFiles::look_at(const host::Path& path) const {
  auto [found, link] = machine.host().stamp_and_link_of(path);
  const auto stamp = found.value_or(host::FileStamp{.size = -1});
  FileRecord file{.path = path,
                  .size = stamp.size,
                  .modified_ns = stamp.modified_ns,
                  .inode = stamp.inode,
                  .link = std::move(link)};
  if (!file.has_content() && file.link.empty()) return std::nullopt;
  return file;
}

Files AttemptFiles::matching(const Strings& globs) const {
  Files files;
  for (const auto& glob : globs) {
    const bool is_name = glob == host::escape_glob(glob) && !glob.ends_with('/');
    for (const auto& match : is_name ? Strings{glob} : machine.host().glob_files(order.work_dir, glob)) {
      if (auto file = look_at(in_work_dir(match))) files.push_back(std::move(*file));
    }
  }
  return by_path(std::move(files));
}

bool AttemptFiles::are_untouched(const Files& files) const {
  return std::ranges::all_of(files, [&](const FileRecord& file) {
    const auto current = look_at(file.path);
    return current && has_same_stamp(*current, file);
  });
}

std::int64_t AttemptFiles::first_start_ns() const {
  const auto attempts = ledger.recall(order.job).attempts;
  const auto first = std::ranges::find_if(attempts, &journal::Attempt::has_started_script);
  return first != attempts.end() ? first->claimed_ns : 0;
}

void AttemptFiles::record(const journal::Entry& entry) const {
  if (!ledger.append(order.job, entry)) throw Stopped();
}

void AttemptFiles::record_start(const journal::Snapshot& before, int claim_entry) const {
  const auto claim = machine.host().stamp_of(ledger.file_with_last_entry(order.job, claim_entry));
  record(journal::Started{attempt, before, claim.value_or(host::FileStamp{}).modified_ns});
  ledger.copy_journal(order.job);  // A rollback needs it, also after weeks with no daemon.
}

void AttemptFiles::mark(int of_attempt, journal::Mark mark) const {
  ledger.append(order.job, journal::Marked{of_attempt, mark, machine.now()});
}

Files AttemptFiles::without_rivals(Files files) const {
  for (const auto& rival : order.rivals) {
    const auto start = fixed_start(rival.glob);
    std::optional<journal::JobRecord> history;
    std::erase_if(files, [&](const FileRecord& file) {
      if (!file.path.starts_with(start) || !glob_covers(rival.glob, host::escape_glob(file.path))) return false;
      if (!history) history = ledger.read(rival.job);
      if (!history->seal)
        return rival.is_narrower &&
               std::ranges::any_of(history->since_last_seal(), &journal::Attempt::has_started_script);
      const auto* sealed = find_file(history->seal->snapshot.files, file.path);
      return sealed != nullptr && (rival.is_narrower || has_same_stamp(*sealed, file));
    });
  }
  return files;
}

Files AttemptFiles::written_since(Files files, const Files& before) const {
  files = without_rivals(changed_since(std::move(files), before));
  // The first attempt's, since a checkpoint's files are older than the attempt that goes on from them.
  const auto start = files.empty() ? 0 : first_start_ns();
  std::erase_if(files, [&](const FileRecord& file) {
    return find_file(before, file.path) == nullptr && machine.is_old_behind_link(order.work_dir, file.path, start);
  });
  return files;
}

void AttemptFiles::hash(Files& files) const {
  Files read;
  std::vector<host::Path> paths;
  for (const auto& file : files) {
    if (file.has_content()) paths.emplace_back(read.emplace_back(FileRecord{file.path, file.size}).path);
  }
  const auto spread = machine.hash_on_nodes(read);
  if (spread) {
    Strings shares;
    for (const auto& [node, bytes] : spread->bytes_by_node)
      shares.push_back(fmt::format("{} read {}", node, size_text(bytes)));
    say(fmt::format("hashed {} on {}: {}", count_of(std::ssize(read), "file"), count_of(std::ssize(shares), "node"),
                    join(shares, ", ")));
  }
  const auto hashes = spread ? spread->hashes : machine.hash_files(paths);
  auto next = hashes.begin();
  for (auto& file : files) file.sha256 = file.has_content() ? *next++ : transfer::sha256_of_text(file.link);
}

std::map<std::string, host::Path> AttemptFiles::earlier_files() const {
  std::map<std::string, host::Path> earlier;
  for (const auto& guard : std::views::reverse(order.guards)) {
    const auto seal = guard.restarts || guard.is_previous ? ledger.recall(guard.job).seal : std::nullopt;
    for (const auto& file : seal ? std::span(seal->snapshot.files) : std::span<const FileRecord>()) {
      const auto [entry, is_new] = earlier.try_emplace(kind_of_file(file.path), file.path);
      // Of one that this job may have overwritten, there is a copy.
      if (const auto copy = kept_folder() / file.sha256; is_new && file.size > 0 && machine.host().stamp_of(copy))
        entry->second = copy;
      if (file.size <= 0) entry->second.clear();
    }
  }
  return earlier;
}

void AttemptFiles::require_closed(const Files& files) const {
  const auto open = machine.files_being_written();
  for (const auto& file : open.empty() ? std::span<const FileRecord>() : files) {
    if (open.contains(real_path(file.path)))
      throw InvalidOutput(file.path + " is still open for writing. Wait until its writer has closed it");
  }
}

void AttemptFiles::hash_whole(Files& files) const {
  const auto earlier = files.empty() ? decltype(earlier_files()){} : earlier_files();
  for (const auto& file : files) {
    const auto like = earlier.find(kind_of_file(file.path));
    if (const auto defect =
            file.has_content() ? machine.defect_of(file.path, like != earlier.end() ? like->second : "") : std::nullopt)
      throw InvalidOutput(fmt::format("{} is not whole: {}", file.path, *defect));
  }
  hash(files);
  std::erase_if(files, [&](const FileRecord& file) {
    if (are_untouched({file})) return false;
    if (!file.is_auto) throw InvalidOutput(file.path + " changed while it was being sealed");
    say(file.path + " is not sealed, since somebody else is writing it");
    return true;
  });
}

Files AttemptFiles::damaged(const Files& files) const {
  Files bad;
  Files alike;
  for (const auto& file : files) {
    const auto current = look_at(file.path);
    // A link to the same bytes may stand in for a file.
    const bool is_alike = current && (file.link.empty() || current->link == file.link);
    if (is_alike && !file.has_content()) continue;
    (is_alike && current->size == file.size ? alike : bad).push_back(file);
  }
  auto hashed = alike;
  // A job beside this one may take a file away between the look and the reading.
  for (bool is_hashed = false; !is_hashed;) {
    try {
      hash(hashed);
      is_hashed = true;
    } catch (const Failure&) {
      const auto gone = std::ranges::find_if(alike, [&](const FileRecord& file) { return !look_at(file.path); });
      if (gone == alike.end()) throw;
      bad.push_back(*gone);
      alike.erase(gone);
      hashed = alike;
    }
  }
  for (std::size_t i = 0; i < alike.size(); ++i) {
    if (hashed[i].sha256 != alike[i].sha256) bad.push_back(alike[i]);
  }
  return bad;
}

bool AttemptFiles::holds(const host::Path& path, const FileRecord& content) const {
  return damaged({{.path = path, .size = content.size, .sha256 = content.sha256}}).empty();
}

void AttemptFiles::quarantine(const std::string& path) const {
  if (!look_at(path)) return;
  const auto target = machine.host().move_aside(
      path, journal::Aside{order.aside_dir}.quarantined(order.job, attempt, path, order.work_dir));
  say(fmt::format("moved {} to {}", path, target.string()));
}

void AttemptFiles::keep_copy(const FileRecord& file, const host::Path& folder) const {
  try {
    if (file.has_content() && !look_at(folder / file.sha256)) machine.copy_whole(file.path, folder / file.sha256);
  } catch (const std::runtime_error&) {
    if (!file.is_auto || look_at(file.path)) throw;  // Otherwise a job beside this one has consumed it.
  }
}

void AttemptFiles::remove_copies(const host::Path& folder) const {
  if (!machine.remove_tree(folder)) return;
  const auto top = journal::Aside{order.aside_dir}.root;
  for (auto above = folder.parent_path(); above != top; above = above.parent_path()) machine.remove_empty_folder(above);
}

bool AttemptFiles::restore(const FileRecord& file, const host::Path& folder) const {
  if (restore_from(file, folder / file.sha256)) return true;
  machine.host().remove_file(folder / file.sha256);  // A damaged copy would keep keep_copy() from making a new one.
  // With the tracker, only the job that overwrites a file copies it, so try the next job's copies.
  return !order.next.empty() && machine.can_track() && restore_from(file, kept_folder(order.next) / file.sha256);
}

bool AttemptFiles::restore_from(const FileRecord& file, const host::Path& source) const {
  const host::Path path = file.path;
  const auto target = file.link.empty() ? path : real_path(path.parent_path() / file.link);
  if (file.has_content() && !(holds(target, file) && machine.host().link_of(target).empty())) {
    if (!holds(source, file)) return false;
    quarantine(target);
    machine.copy_whole(source, target);
    say(fmt::format("restored {} from {}", target.string(), source.string()));
  }
  if (machine.host().link_of(path) == file.link) return true;
  quarantine(path);
  machine.make_link(file.link, path);
  say(fmt::format("restored the link {} -> {}", file.path, file.link));
  return true;
}

}  // namespace stint::runner
