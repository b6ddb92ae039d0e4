#pragma once

#include <optional>

#include "engine/journal/records.hpp"
#include "host/host.hpp"

namespace stint::journal {

// The present size and time of each file. One that is gone has the size -1.
std::vector<FileRecord> as_they_are(host::Host& host, std::vector<FileRecord> files);

// What a runner is asked about sealed files in one place: where their paths say, or in an archive.
struct Audit {
  std::optional<Purged> archive;  // Only its place counts. The paths are then names in it.
  // In an archive, `is_state` marks a file that a later version may have replaced.
  std::vector<FileRecord> files;
  bool is_quick = false;
};
std::string audit_text(const Audit& audit);
Audit audit_in(const std::string& text);

// The answer says what is wrong with each file, if anything is: missing, changed, unreadable or displaced.
std::string faults_text(const Strings& faults);
Strings faults_in(const std::string& text);

}  // namespace stint::journal
