#pragma once

#include "engine/daemon/links.hpp"

namespace stint::cli {

// The machines that hold a campaign's files, for a command that works on those. Each is logged in to when first asked
// for.
class Machines {
 public:
  explicit Machines(const daemon::Campaign& campaign) : campaign_(campaign) {}

  host::Host& at(std::size_t site);
  // Runs the campaign's runner there, for as long as it takes, and returns its output.
  std::string run_runner(std::size_t site, const std::string& task, std::string input);

 private:
  const daemon::Campaign& campaign_;
  host::LocalHost here_;
  std::map<std::size_t, remote::Cluster> clusters_;
};

}  // namespace stint::cli
