#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/text.hpp"
#include "spec/via.hpp"
#include "transfer/progress.hpp"

namespace stint::transfer {

enum class Fault { missing, changed, unreadable, extra };

struct VerifyRequest {
  std::string archive;  // A path or host:path.
  Strings patterns;     // None audits everything, and looks for extra files too.
  std::string ssh_config;
  Via via;
  std::function<void(Fault, const std::string&)> on_fault;  // Calls never overlap.
  std::function<void(const Progress&)> on_progress;
};

struct VerifyReport {
  std::int64_t files = 0;  // Those that are right. A whole bundle counts as two, with its index.
  std::int64_t bytes = 0;
  std::int64_t faults = 0;
};

// Reads the archive from its disk, and writes nothing to it.
VerifyReport verify(const VerifyRequest& request);

// A file as its maker left it.
struct Version {
  std::string sha256;
  std::int64_t size = 0;
  bool is_last = false;  // Nothing should have taken its name since.
};

// Finds these versions, by their names, and returns the faults. `extra` is for one that is intact, but no longer the
// newest. If `is_quick`, it goes by the archive's lists and sizes, and reads no file.
std::map<std::string, Fault> verify_versions(const VerifyRequest& request,
                                             const std::map<std::string, Version>& versions, bool is_quick);

}  // namespace stint::transfer
