#pragma once

#include "engine/journal/lineage.hpp"
#include "engine/runner/files/attempt_files.hpp"
#include "engine/runner/tracking/folders.hpp"

namespace stint::runner {

// Tells which files an attempt has written: by what the preloaded library has seen, or else by their times.
class Ownership {
 public:
  Ownership(const AttemptFiles& attempt_files, const journal::Snapshot& before,
            const std::optional<journal::Writes>& writes);

  struct Doubt {
    bool is_none_likely = true;     // It is no surprise if the attempt has written none of them.
    bool may_be_rewritten = false;  // A file that has its old bytes counts too.
  };
  // Those of one glob's matches that the attempt has written.
  Files among(const Files& matches, Doubt doubt);
  Files matching(const Strings& globs);
  // The files that the tracker saw the attempt write, other than `listed`.
  Files others_than(const Files& listed);
  // Files in the work folder that have changed since then, and that no record explains.
  Strings unexplained(std::int64_t since_ns);
  // Whether it is a link to a file that was seen.
  bool leads_to_own(const journal::FileRecord& file) { return writes_ && is_in(writes_->paths, file); }
  bool is_ignored(const std::string& path) { return folders_ != nullptr && folders_->is_ignored(path); }

  std::string unseen;  // A file that only its time has shown to be the attempt's.

 private:
  bool is_in(const Strings& paths, const journal::FileRecord& file);
  bool has_old_bytes(const journal::FileRecord& file);

  const AttemptFiles& attempt_files_;
  const journal::Snapshot& before_;
  const std::optional<journal::Writes>& writes_;
  CampaignFolders* folders_ = nullptr;  // Only if it is needed.
  journal::Lineage lineage_;
};

}  // namespace stint::runner
