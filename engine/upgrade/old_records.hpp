#pragma once

#include "engine/journal/segments.hpp"

// Run directories of format 1, which kept a file for each fact about a job. Only this folder knows that format.
namespace stint::upgrade {

// Whether the run directory has yet to be converted, or is half way.
bool is_needed(const journal::Layout& layout);
// From here on, a stint of format 1 refuses it. The caller holds the lease.
void begin(const journal::Layout& layout);
void finish(const journal::Layout& layout);

// These two work on one machine's records, and their text is for read_report(). The first changes nothing, and tells
// which slots of the old runner are queued or at work.
std::string look_for_slots(const journal::Layout& layout);
// It keeps queued slots from starting jobs, and converts the records unless an attempt is still running. It may be
// killed at any point, and called again.
std::string convert_records(const journal::Layout& layout);

struct Report {
  Strings busy;  // Jobs, or Slurm's ids. If there are any, nothing was converted.
  std::vector<journal::Block> journals;
};
Report read_report(const std::string& text);
// Puts another machine's journals in place of the mirror's old records.
void replace_mirror(const journal::Layout& layout, const std::vector<journal::Block>& journals);

}  // namespace stint::upgrade
