#pragma once

#include "engine/daemon/books.hpp"

// Sealed files that may have been changed on purpose.
namespace stint::daemon {

// Who may have changed a file since `maker` sealed it: one of its `descendants` other than the `reader` that has found
// the change, or "somebody". Nothing for plain damage: the file is gone, its bytes have changed behind its size and
// time, or no such job was at work and no person at hand.
std::optional<std::string> who_may_have_changed(Books& books, const records::FileRecord& sealed, JobId maker,
                                                const records::Seal& seal, JobId reader,
                                                const std::vector<JobId>& descendants);

// Takes the request's files, as they are now, into the records that listed them. Returns how many that were.
std::int64_t accept_changes(Books& books, const records::Request& request);

}  // namespace stint::daemon
