#pragma once

#include <map>

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// A pool has too many lanes for a list each. No job has this name.
inline constexpr std::string_view kListOfPools = "all pools";

// Which other jobs have changed or removed a file that was older than they. The preloaded library lists them.
class Writers {
 public:
  // Only attempts that were at work at `since`, or later, count.
  Writers(const AttemptFiles& attempt_files, Time since) : attempt_files_(attempt_files), since_(since) {}

  struct Writer {
    std::string job;
    bool is_sure = false;       // If not, it may only have read the file.
    std::optional<Time> ended;  // Nothing while it runs.
    bool is_sealed = false;
  };
  // The last of each lane, unless that work has been withdrawn or rolled back.
  std::vector<Writer> of(const std::string& real);
  // One of those that is still at work, or is sealed and has left the file as it is now.
  std::optional<std::string> last_changed_by(const std::string& path, bool counts_failures = false);
  // Whether a person has changed the file since the last job did, be that work withdrawn or not.
  bool is_edited(const journal::FileRecord& file);

 private:
  struct Listed {
    std::string job;
    int attempt = 0;
    bool is_sure = false;
  };
  using Names = std::map<std::string, std::map<std::string, Listed>>;  // By a file's name, and then by lane.

  const Names& names_in(const std::string& folder);
  std::optional<Writer> standing(const Listed& listed);

  const AttemptFiles& attempt_files_;
  Time since_;
  std::map<std::string, Names> folders_;
  std::map<std::string, journal::JobRecord> records_;
};

// Removes the lane's lists for the folders of these files, where no other lane has one.
void forget_lane(const AttemptFiles& attempt_files, const Files& files);

}  // namespace stint::runner
