#pragma once

#include "host/host.hpp"
#include "spec/file_rules.hpp"

namespace stint::journal {

struct Needs {
  host::Path work_dir;
  FileRules files;
};

// For each job, says which glob of SEAL.INPUTS lacks its files. Empty if none does.
Strings missing_inputs(host::Host& host, const std::vector<Needs>& jobs);

}  // namespace stint::journal
