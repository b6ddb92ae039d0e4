#pragma once

#include "engine/daemon/job_table.hpp"

// Sealed files that may have been changed on purpose.
namespace stint::daemon {

// A job that has found another's sealed files changed.
struct Change {
  JobId maker;
  const journal::Seal& seal;
  JobId reader;
  std::vector<JobId> descendants;  // Of the maker.
};

// Who may have changed the file since it was sealed: a descendant's name, or "somebody". Nothing for plain damage: the
// size and mtime are as sealed, or no descendant ran at that time and no user has given a command since.
std::optional<std::string> who_may_have_changed(JobTable& table, const Change& change, const std::string& path);

// Takes the request's files, as they are now, into the records that listed them. Returns how many that were.
std::int64_t accept_changes(JobTable& table, const journal::Request& request);

}  // namespace stint::daemon
