#pragma once

#include "engine/journal/records.hpp"

// The call that makes sure, before a rerun takes anything, that its jobs will find the files which they first met.
namespace stint::runner {

struct ArchivedCopy {
  std::string archive;
  std::string ssh_config;
  std::string name;
  Via via;
};

// A file that a job needs, and where its bytes may be.
struct Need {
  enum class Kind {
    exact,
    optional,  // It is brought back if it is missing and can be had.
    any,       // Any file under that path will do.
    if_grown   // It is needed only if the file under that path has it as its start.
  };
  journal::FileRecord file;
  Kind kind = Kind::exact;
  std::string kept_copy;      // The job's runner restores the file from there.
  bool is_displaced = false;  // The rerun takes what is under that path now.
  bool has_rollback = false;  // An attempt that did not complete may have changed it.
  Strings copies;
  std::optional<ArchivedCopy> archived;
};

enum class Supply { at_hand, brought, gone, changed };

// It changes nothing if `is_dry_run`, or if any need is gone or changed.
std::string fetch_request_text(const std::vector<Need>& needs, bool is_dry_run);
std::string fetch_call(const std::string& text);
// One for each need.
std::vector<Supply> supplies_of(const std::string& text);

}  // namespace stint::runner
