#include "engine/ops/machines.hpp"

#include "engine/campaign/preflight.hpp"
#include "engine/campaign/run_directory.hpp"
#include "host/questions.hpp"

namespace stint::ops {

Machines::Machines(const Campaign& campaign, Questions questions)
    : campaign_(campaign), terminal_(questions == Questions::none ? "" : host::terminal_path()) {}

// The runner that is installed there may be another campaign's, or an older stint's.
host::Path Machines::runner_at(std::size_t site) const {
  return site == kHere ? own_runner() : host::Path(campaign_.sites[site].layout.runner().string() + ".guest");
}

host::Host& Machines::at(std::size_t site) {
  if (site == kHere) return here_;
  const auto& name = campaign_.sites[site].name;
  auto options = daemon::link_options(campaign_, site, terminal_);
  options.runner = runner_at(kHere);
  options.far_runner = runner_at(site);
  auto& cluster = clusters_.try_emplace(site, name, campaign_.layout, "", std::move(options), remote::Logins::as_guest)
                      .first->second;
  cluster.await_news(kHour);
  if (const auto& trouble = cluster.trouble()) throw host::Unreachable("{} is unreachable: {}", name, trouble->why);
  return cluster;
}

std::string Machines::run_runner(std::size_t site, const std::string& task, std::string input) {
  auto result = at(site).run_command({.argv = {runner_at(site), task, campaign_.sites[site].layout.root},
                                      .input = std::move(input),
                                      .deadline = std::nullopt});
  if (!result.ok()) throw Failure("{}", replace_all(trim(result.err), "stint: ", ""));
  return std::move(result.out);
}

void Machines::preflight(workflow::Diagnostics& diagnostics, workflow::Severity if_unreachable) {
  require_slurm(campaign_);
  for (std::size_t site = 0; site < campaign_.sites.size(); ++site) {
    try {
      check_site(campaign_, at(site), diagnostics, site);
    } catch (const host::Unreachable& error) {
      if (if_unreachable == workflow::Severity::error) throw;
      fmt::print(stderr, "stint: warning: {}. Its sections are not checked.\n", trim(error.what(), ". "));
    }
  }
}

}  // namespace stint::ops
