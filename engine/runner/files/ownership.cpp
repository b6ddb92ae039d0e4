#include "engine/runner/files/ownership.hpp"

#include "base/paths.hpp"

namespace stint::runner {

using journal::FileRecord;

Ownership::Ownership(const AttemptFiles& attempt_files, const journal::Snapshot& before,
                     const std::optional<journal::Writes>& writes)
    : attempt_files_(attempt_files),
      before_(before),
      writes_(writes),
      lineage_(attempt_files.ledger, attempt_files.order.parents) {
  if (writes || !attempt_files.order.files.ignored.empty()) folders_ = &attempt_files.folders();
}

bool Ownership::is_in(const Strings& paths, const FileRecord& file) {
  const auto has = [&](const std::string& path) { return std::ranges::binary_search(paths, path); };
  return has(file.path) ||
         (folders_ != nullptr && !paths.empty() &&
          (has(folders_->spelled(folders_->real(file.path))) ||
           (!file.link.empty() && file.has_content() && has(folders_->spelled(real_path(file.path))))));
}

// Whether only the file's time has changed, as when a user touches it to escape a scratch purge.
bool Ownership::has_old_bytes(const FileRecord& file) {
  const auto* old = find_file(before_.files, file.path);
  if (old == nullptr || !file.has_content() || old->size != file.size || old->link != file.link) return false;
  const auto sealed = old->sha256.empty() ? lineage_.last_version(file.path) : std::nullopt;
  return (sealed || !old->sha256.empty()) && attempt_files_.damaged({sealed ? sealed->file : *old}).empty();
}

Files Ownership::among(const Files& matches, Doubt doubt) {
  Files seen;
  Files rest;
  for (auto& file : attempt_files_.written_since(matches, before_.files)) {
    if (is_ignored(file.path) || (writes_ && is_in(writes_->shared, file))) continue;
    const bool is_seen = writes_ && (is_in(writes_->paths, file) || is_in(writes_->elsewhere, file));
    (is_seen ? seen : rest).push_back(std::move(file));
  }
  if (writes_ && writes_->blind.empty() && (!seen.empty() || (before_.is_in_sight && doubt.is_none_likely)))
    return seen;
  auto changed = rest;
  if (!doubt.may_be_rewritten) std::erase_if(changed, [&](const FileRecord& file) { return has_old_bytes(file); });
  if (changed.empty() && seen.empty() && !doubt.is_none_likely) changed = std::move(rest);
  if (!changed.empty()) unseen = changed[0].path;
  append(seen, std::move(changed));
  return by_path(std::move(seen));
}

Files Ownership::matching(const Strings& globs) {
  Files files;
  for (const auto& glob : globs) append(files, among(attempt_files_.matching({glob}), {}));
  return by_path(std::move(files));
}

Files Ownership::others_than(const Files& listed) {
  Files files;
  if (!writes_ || folders_ == nullptr) return files;
  std::set<std::string> known;
  for (const auto& file : listed) known.insert(folders_->real(file.path));
  for (const auto& path : writes_->paths) {
    if (known.contains(folders_->real(path)) || is_ignored(path)) continue;
    if (auto file = attempt_files_.look_at(path)) files.push_back(std::move(*file));
  }
  return attempt_files_.without_rivals(std::move(files));
}

Strings Ownership::unexplained(std::int64_t since_ns) {
  const auto& order = attempt_files_.order;
  const auto listed = attempt_files_.matching(before_.globs);
  const journal::Aside aside{order.aside_dir};
  const auto is_stints = [&](const std::string& path) {
    const auto& run = attempt_files_.ledger.layout.root;
    return path_below(path, aside.root == run && path_below(order.work_dir, run) ? aside.tracking() : aside.root) ||
           path.starts_with(order.step_prefix) ||
           std::ranges::count(order.additional_files, path, &journal::Text::path) > 0;
  };
  Strings paths;
  for (const auto& file : attempt_files_.matching({host::escape_glob(order.work_dir) + "/"})) {
    if (file.modified_ns >= since_ns && file.link.empty() && find_file(listed, file.path) == nullptr &&
        !is_ignored(file.path) && !is_stints(file.path) &&
        !(writes_ && (is_in(writes_->paths, file) || is_in(writes_->shared, file))))
      paths.push_back(file.path);
  }
  return paths;
}

}  // namespace stint::runner
