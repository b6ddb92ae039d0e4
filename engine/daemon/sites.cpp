#include "engine/daemon/sites.hpp"

#include "engine/journal/ledger.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {

host::Host& Sites::host_at(std::size_t site) const {
  return site == kHere ? ports_.host : *ports_.clusters.at(site - 1);
}

std::string Sites::run_runner(std::size_t site, const std::string& task, std::string input) const {
  const auto& [name, layout] = std::tie(campaign_.sites[site].name, campaign_.sites[site].layout);
  if (!is_up(site)) throw Failure("{} is unreachable", name);
  auto result = host_at(site).run_command(
      {.argv = {layout.runner(), task, layout.root}, .input = std::move(input), .deadline = std::nullopt});
  if (!result.ok()) throw Failure("{}", replace_all(trim(result.err), "stint: ", ""));
  return std::move(result.out);
}

remote::Cluster* Sites::cluster_of(JobId job) const {
  return campaign_.site_of(job) == kHere ? nullptr : ports_.clusters.at(campaign_.site_of(job) - 1);
}

std::unique_ptr<slurm::Scheduler> Sites::slurm_at(std::size_t site, const std::string& cluster,
                                                  std::optional<Time> until) const {
  return slurm::make_slurm_scheduler(host_at(site), cluster, [=, this](std::string_view purpose, const auto& commands) {
    if (site == kHere || !ports_.is_lasting || !until) return std::optional(host_at(site).run_commands(commands));
    return ports_.clusters.at(site - 1)->run_aside(purpose, commands, *until - ports_.now());
  });
}

bool Sites::is_up(std::size_t site) const {
  return site == kHere || (ports_.clusters.at(site - 1)->is_up() && !ports_.clusters.at(site - 1)->is_busy());
}

bool Sites::is_any_busy() const { return std::ranges::any_of(ports_.clusters, &remote::Cluster::is_busy); }

std::optional<JobId> Sites::out_of_reach(const std::vector<JobId>& jobs) const {
  journal::Journal mirror(ports_.host, campaign_.layout);
  const auto found = std::ranges::find_if(jobs, [&](JobId job) {
    if (can_reach(job)) return false;
    const auto name = campaign_.graph.name(job);
    return cluster_of(job)->is_open(name) || mirror.read(name).entries > 0;
  });
  return found != jobs.end() ? std::optional(*found) : std::nullopt;
}

std::string Sites::slot_log_tail(JobId job, const std::string& token) const {
  return can_reach(job)
             ? journal::Ledger(host_of(job), campaign_.sites[campaign_.site_of(job)].layout).slot_log_tail(token)
             : "";
}

}  // namespace stint::daemon
