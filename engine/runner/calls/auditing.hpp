#pragma once

#include <optional>

#include "engine/journal/records.hpp"

namespace stint::runner {

// Takes a Snapshot, and returns each of its files as it is now. One that is gone has the size -1.
std::string look_call(const std::string& snapshot);

// Sealed files in one place: where their paths say, or in an archive.
struct Audit {
  std::optional<journal::Purged> archive;  // Only its place counts. The paths are then names in it.
  std::vector<journal::FileRecord>
      files;  // In an archive, `is_state` marks one that a later version may have replaced.
  bool is_quick = false;
};
std::string audit_text(const Audit& audit);

// Tells for each file what is wrong with it, if anything is: missing, changed, unreadable or displaced.
std::string audit_call(const std::string& text);
Strings faults_of(const std::string& text);
// Deletes the files of an Audit from the folder that they were archived from, once their copies are proven anew.
void purge_call(const std::string& text);

}  // namespace stint::runner
