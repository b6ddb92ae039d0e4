#pragma once

#include <string>

namespace stint::runner {

// Takes a Snapshot, and returns each of its files as it is now.
std::string look_call(const std::string& snapshot);
// Takes a journal::Audit, and returns its faults.
std::string audit_call(const std::string& text);
// Deletes the files of an Audit from the folder that they were archived from, once their copies are proven anew.
void purge_call(const std::string& text);

}  // namespace stint::runner
