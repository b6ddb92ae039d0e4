#pragma once

#include "engine/runner/tracking/preload.hpp"
#include "engine/runner/tracking/write_log.hpp"

namespace stint::runner {

inline constexpr std::string_view kTrackedFromStart = "file://";

// What the job before this one in its lane has written, if that was tracked.
std::optional<journal::Writes> previous_writes(const AttemptFiles& attempt_files);

// Turns the logs of one of the job's attempts into its record.
class Tracking {
 public:
  // `before` is empty for a section without a SEAL.
  Tracking(const AttemptFiles& attempt_files, const journal::Attempt& attempt, const journal::Snapshot& before);

  // With no originals, until one of the next two is called.
  journal::Writes writes;

  // All that a rollback needs.
  void keep_originals();
  // Those that the job would need to run again. `verified` are files whose hashes are known.
  void keep_originals_for(const Files& sealed, const Files& verified);
  // The older files that it has changed and not removed, with the time of their last change before.
  [[nodiscard]] std::map<std::string, Time> changed_files() const;
  [[nodiscard]] Strings removed_files() const;

 private:
  struct Changed {
    std::string real;
    Inode was;
    bool is_there = false;
  };

  void add(const std::string& real, const WriteLog::Met& met);
  void set_shared_apart(Time since);
  void keep(const Files& verified, const Files* sealed);
  void learn(const std::string& real, journal::Habit habit);

  const AttemptFiles& attempt_files_;
  const journal::Snapshot& before_;
  host::Path folder_;
  WriteLog log_;
  CampaignFolders& folders_;
  journal::Writes previous_;
  std::map<std::string, Changed> changed_;  // By their paths in the records.
};

// Makes sure that the journal says what the job's last attempt has written, if that has left work unsealed.
journal::JobRecord with_last_writes(AttemptFiles& attempt_files, journal::JobRecord history);
// In a section without a SEAL: says what earlier attempts have left changed.
void tell_leftovers(AttemptFiles& attempt_files, const journal::JobRecord& history);
void remove_logs(const AttemptFiles& attempt_files, int attempt);
// "a, b and 3 more"
std::string some_of(const Strings& paths);

}  // namespace stint::runner
