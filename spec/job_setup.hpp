#pragma once

#include <cstdint>

#include "base/text.hpp"

namespace stint {

// How Lustre is to lay out the files that are made in a folder.
struct Stripe {
  std::string folder;
  int count = 1;
  std::int64_t bytes = 0;  // 0 for the file system's default.
};

// What surrounds a job's script, from the workflow to the runner.
struct JobSetup {
  Strings modules;
  std::string spack;
  Strings variables;  // NAME=VALUE. They are set after the modules, which may set their own.
  bool sets_threads_by_rank = false;
  bool records_binding = false;
  std::string profiler;
  std::vector<Stripe> stripes;
  bool has_local_scratch = false;
};

inline Strings setstripe_command(const Stripe& stripe) {
  constexpr std::int64_t kKibibyte = 1024;
  Strings argv{"lfs", "setstripe", "-c", std::to_string(stripe.count)};
  if (const auto size = stripe.bytes / kKibibyte; size > 0)
    argv.insert(argv.end(),
                {"-S", size % kKibibyte == 0 ? std::to_string(size / kKibibyte) + "M" : std::to_string(size) + "K"});
  argv.push_back(stripe.folder);
  return argv;
}

}  // namespace stint
