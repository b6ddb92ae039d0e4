#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "spec/via.hpp"
#include "transfer/manifest.hpp"
#include "transfer/progress.hpp"

namespace stint::transfer {

// All names are relative to `from`.
struct ArchiveRequest {
  std::string from;  // A path or host:path. One of the two must be on this machine.
  std::string to;
  bool purge = false;
  std::string bandwidth;          // Bytes per second over all streams, as for parse_size. Empty for no limit.
  Strings exclude;                // Patterns.
  int streams = 0;                // 0 chooses.
  std::int64_t bundle_bytes = 0;  // If set, files of less than half of this are packed into tar files.
  std::string ssh_config;
  bool only_master = false;  // It goes through the user's master connection, and never logs in.
  std::string mounted;       // A folder that must exist on the host of `to`.
  std::string filled;        // An archive that was filled earlier, and must still be there: `to`, or one beside it.

  // Takes just these. One that the source lacks must be in the archive already.
  std::optional<Strings> only;
  Via via;         // If set, `to` is a name in that store.
  Manifest seals;  // The hashes that files must have, as far as they are taken.

  // Asked of each file, link and folder. Unset allows all. With `only`, every folder stays.
  std::function<bool(const std::string&)> may_purge;
  // Called once with the files that will go, before any does. If it throws, none does.
  std::function<void(const Manifest&)> before_purge;
  std::function<void()> on_listed;                   // Called once `to` has a manifest.
  std::function<void(const Progress&)> on_progress;  // From any thread.
};

// Links and folders are not counted.
struct ArchiveReport {
  std::int64_t files = 0;  // Of the source, now proven in the archive.
  std::int64_t bytes = 0;
  std::int64_t sent = 0;  // Those that had no copy yet.
  std::int64_t sent_bytes = 0;
  std::int64_t purged = 0;
  std::int64_t purged_bytes = 0;
  std::int64_t replaced = 0;  // Files of the archive that were moved aside.
  Strings sealed_links;       // Each leads to sealed files, which the archive therefore lacks.
  Strings notices;
};

// Files that are not what their seals say, or are gone. The others are archived, and nothing is purged.
struct SourceDiffers : Failure {
  SourceDiffers(const std::string& source, Strings differing);
  Strings names;
};

// Only a person can tell whether it is safe to go on, as when the archive in `filled` is not there.
struct MustWait : Failure {
  using Failure::Failure;
};

// Copies the content of `from` into `to`, reads every copy back, and adds it to the manifest there. Only then, and
// only if every file matched, does it purge. It can be killed at any point and called again.
ArchiveReport archive(const ArchiveRequest& request);

enum class Step { send, compare, purge };
// What `archive` would do, without hashing or writing anything. A file to be compared is sent too if it differs.
ArchiveReport plan_archive(const ArchiveRequest& request, const std::function<void(Step, const std::string&)>& on_step);

// Throws for what can be refused without a login or a look at the files.
void check_request(const ArchiveRequest& request);

// "archived and verified 3 files (1.5 GiB), of which 1 sent now; purged 3"
std::string report_text(const ArchiveReport& report);

}  // namespace stint::transfer
