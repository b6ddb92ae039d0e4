#pragma once

#include <sys/types.h>

#include <map>

#include "engine/runner/slot/pack.hpp"

namespace stint::runner {

// Starts `stint-runner inner` for each job, with Slurm's variables cut down to its share.
class LocalChildren : public Children {
 public:
  // An inner runner's exit status is this, plus its Result.
  static constexpr int kFirstStatus = 10;

  LocalChildren(journal::Layout layout, std::int64_t cores) : layout_(std::move(layout)), cores_(cores) {}
  void start(const Slot& inner, const journal::Share& share) override;
  std::pair<std::string, Result> wait() override;

 private:
  journal::Layout layout_;
  std::int64_t cores_;
  std::map<pid_t, std::string> jobs_;
  bool has_passed_on_stop_ = false;
};

}  // namespace stint::runner
