#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/text.hpp"
#include "transfer/progress.hpp"

namespace stint::transfer {

enum class Fault { missing, changed, unreadable, extra };

struct VerifyRequest {
  std::string archive;  // A path or host:path.
  Strings patterns;     // None audits everything, and looks for extra files too.
  std::string ssh_config;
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

}  // namespace stint::transfer
