#pragma once

#include "engine/journal/layout.hpp"
#include "engine/runner/files/file_lists.hpp"
#include "transfer/restore.hpp"

// What users' commands have the runner do where the files are. Each takes its input, and returns its output.
namespace stint::runner {

// Takes a job's order, and clears away what its attempts have left.
void roll_back_call(const journal::Layout& layout, const std::string& order_text);

// What a job's globs match now, and whether that could be all of its files.
struct Found {
  Files files;
  bool has_all = false;
};
// Takes orders, one on each line.
std::string survey_call(const journal::Layout& layout, const std::string& orders);
std::vector<Found> survey_of(const std::string& text);

// Takes a Snapshot, and tells for each file what shows that it is not whole, if anything does.
std::string defects_call(const std::string& snapshot);
Strings defects_of(const std::string& text);

// Takes a Snapshot, and returns those of its files that exist, as they are now and with hashes.
std::string hash_call(const journal::Layout& layout, const std::string& snapshot);

std::string restore_call(const std::string& text);
// The two ends of that.
std::string restore_request_text(const transfer::RestoreRequest& request);
transfer::RestoreReport restore_report_of(const std::string& text);

}  // namespace stint::runner
