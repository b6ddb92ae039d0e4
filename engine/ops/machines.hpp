#pragma once

#include "engine/daemon/links.hpp"

namespace stint::ops {

// The machines that hold a campaign's files, for a command that works on those. Each is logged in to when first asked
// for. The campaign needs no run directory yet.
class Machines {
 public:
  enum class Questions { at_a_terminal, none };

  explicit Machines(const Campaign& campaign, Questions questions = Questions::at_a_terminal);

  // Throws host::Unreachable.
  host::Host& at(std::size_t site);
  // Runs the campaign's runner there, for as long as it takes, and returns its output.
  std::string run_runner(std::size_t site, const std::string& task, std::string input);
  // Asks each machine's Slurm about its sections, and looks for their inputs there.
  void preflight(workflow::Diagnostics& diagnostics, workflow::Severity if_unreachable);

 private:
  [[nodiscard]] host::Path runner_at(std::size_t site) const;

  const Campaign& campaign_;
  std::string terminal_;
  host::LocalHost here_;
  std::map<std::size_t, remote::Cluster> clusters_;
};

}  // namespace stint::ops
