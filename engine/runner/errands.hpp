#pragma once

#include "engine/records/layout.hpp"
#include "transfer/restore.hpp"

// What users' commands have the runner do where the files are. Each takes its input, and returns its output.
namespace stint::runner {

// Takes a job's order, and clears away what its attempts have left.
void roll_back_errand(const records::Layout& layout, const std::string& order_text);

std::string restore_errand(const std::string& text);
// The two ends of that.
std::string restore_request_text(const transfer::RestoreRequest& request);
transfer::RestoreReport restore_report_of(const std::string& text);

}  // namespace stint::runner
