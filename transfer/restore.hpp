#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "spec/via.hpp"
#include "transfer/manifest.hpp"
#include "transfer/progress.hpp"

namespace stint::transfer {

// With neither `patterns` nor `exact`, it asks for everything.
struct RestoreRequest {
  std::string archive;  // A path or host:path.
  std::string into;     // On this machine.
  Strings patterns;     // For the newest versions.
  Manifest exact;       // Names with the hashes wanted, which may be those of versions that were replaced.
  std::string ssh_config;
  Via via;
  std::function<void(const Progress&)> on_progress;  // From any thread.
};

// Links and folders are not counted.
struct RestoreReport {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  std::int64_t present = 0;  // Those that were right already, and are not among `files`.
  Strings notices;
};

// A file gets its name only once its hash is the archive's, and whatever had that name is moved aside. If some files
// cannot be restored, it restores the others and throws a Failure that names them.
RestoreReport restore(const RestoreRequest& request);

}  // namespace stint::transfer
