#include <fmt/format.h>

#include <algorithm>

#include "engine/runner/doctor/doctor.hpp"
#include "host/host.hpp"
#include "host/machine.hpp"
#include "slurm_adapter/client.hpp"
#include "slurm_adapter/site.hpp"

namespace stint::doctor {
namespace {

using Level = Finding::Level;

host::CommandResult ask_slurm(Strings argv) {
  return host::run_command({.argv = std::move(argv), .deadline = std::chrono::seconds(20)});
}

void check_job_limit(std::map<std::string, std::string>& config, Findings& found) {
  std::optional<std::int64_t> limit;
  if (contains(config["AccountingStorageType"], "slurmdbd")) {
    const auto own =
        ask_slurm({"sacctmgr", "-nP", "show", "association", "user=" + host::user_name(), "format=QOS,MaxSubmitJobs"});
    if (!own.ok())
      return found.push_back({Level::note, "limits", "sacctmgr does not answer",
                              "Ask the site how many jobs you may queue, and set TOTALJOBS."});
    Strings usable;
    for (const auto& line : words(own.out, "\n"))
      std::ranges::move(words(split(line, '|')[0], ","), std::back_inserter(usable));
    limit = slurm::lowest_limit(own.out);
    const auto of_qos = slurm::lowest_limit(
        ask_slurm({"sacctmgr", "-nP", "show", "qos", "format=Name,MaxSubmitJobsPerUser"}).out, usable);
    if (of_qos) limit = std::min(*of_qos, limit.value_or(*of_qos));
  }
  if (limit)
    return found.push_back({Level::note, "limits",
                            fmt::format("your strictest account or QOS lets you queue {}", count_of(*limit, "job")),
                            fmt::format("If you use that one, set TOTALJOBS: {}.", *limit)});
  const auto all = parse_integer(config["MaxJobCount"]).value_or(10'000);
  found.push_back({Level::ok, "limits", fmt::format("none on your queued jobs; Slurm holds {} for all users", all),
                   fmt::format("Set TOTALJOBS to {} at most.", std::max<std::int64_t>(all / 20, 1))});
}

}  // namespace

void check_slurm(const std::string& cluster, Findings& found) {
  for (const char* command : {"sbatch", "squeue", "scancel", "scontrol"}) {
    if (!host::find_program(command))
      return found.push_back({Level::problem, "Slurm", fmt::format("{} is not on PATH", command),
                              "Load the site's Slurm module, or try stint with: eval \"$(stint sandbox up)\""});
  }
  const auto shown = ask_slurm(cluster.empty() ? Strings{"scontrol", "show", "config"}
                                               : Strings{"scontrol", "--clusters=" + cluster, "show", "config"});
  if (!shown.ok())
    return found.push_back({Level::problem, "Slurm",
                            "the controller does not answer: " + split(trim(shown.err), '\n').back(),
                            "Try again later; or, away from a cluster: eval \"$(stint sandbox up)\""});
  auto config = slurm::parse_config(shown.out);
  found.push_back({Level::ok, "Slurm",
                   fmt::format("version {} on the cluster {}", config["SLURM_VERSION"], config["ClusterName"])});
  host::LocalHost host;
  for (const auto& partition : slurm::Client(host, cluster).partitions()) {
    const auto limit = partition.max_seconds ? clock_duration(*partition.max_seconds) : "";
    found.push_back(
        {partition.is_up ? Level::ok : Level::note, "partition",
         fmt::format("{}{}: {}{}", partition.name, partition.is_default ? " (default)" : "",
                     limit.empty() ? "no time limit" : "up to " + limit, partition.is_up ? "" : "; it is down"),
         limit.empty() ? "" : fmt::format("Set MAX_WALLCLOCK: \"{}\".", limit)});
  }
  check_job_limit(config, found);
  const auto seconds = [&](const char* key) { return parse_integer(split(config[key], ' ')[0]); };
  if (const auto age = seconds("MinJobAge");
      age && *age > 0 && *age < 120 && !contains(config["AccountingStorageType"], "slurmdbd"))
    found.push_back({Level::note, "history",
                     fmt::format("Slurm forgets an ended job after {} s, and has no accounting", *age),
                     fmt::format("Set CONFIG.SAFETYSLEEPTIME: {}, or a killed job shows as lost.",
                                 std::max<std::int64_t>(*age / 2, 1))});
  if (const auto wait = seconds("KillWait"); wait && *wait < 5)
    found.push_back({Level::note, "timeouts", fmt::format("a job has {} s between TERM and KILL", *wait),
                     "Set RECOVERY.WARN, so that the model can stop by itself."});
  const bool has_scrontab = contains(config["ScronParameters"], "enable");
  found.push_back(
      {Level::ok, "scrontab", has_scrontab ? "is on, for `stint run --once`" : "is off; use --detach or systemd"});
}

}  // namespace stint::doctor
