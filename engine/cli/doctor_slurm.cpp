#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "engine/campaign/run_directory.hpp"
#include "engine/cli/doctor.hpp"
#include "host/host.hpp"
#include "host/machine.hpp"
#include "slurm_adapter/client.hpp"
#include "slurm_adapter/site.hpp"

namespace stint::cli {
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

void check_slurm(Findings& found) {
  for (const char* command : {"sbatch", "squeue", "scancel", "scontrol"}) {
    if (!host::find_program(command))
      return found.push_back({Level::problem, "Slurm", fmt::format("{} is not on PATH", command),
                              "Load the site's Slurm module, or try stint with: eval \"$(stint sandbox up)\""});
  }
  const auto shown = ask_slurm({"scontrol", "show", "config"});
  if (!shown.ok())
    return found.push_back({Level::problem, "Slurm",
                            "the controller does not answer: " + split(trim(shown.err), '\n').back(),
                            "Try again later; or, away from a cluster: eval \"$(stint sandbox up)\""});
  auto config = slurm::parse_config(shown.out);
  found.push_back({Level::ok, "Slurm",
                   fmt::format("version {} on the cluster {}", config["SLURM_VERSION"], config["ClusterName"])});
  host::LocalHost host;
  for (const auto& partition : slurm::Client(host).partitions()) {
    const auto limit = partition.max_seconds ? clock_duration(*partition.max_seconds) : "";
    found.push_back({Level::ok, "partition",
                     fmt::format("{}{}: {}", partition.name, partition.is_default ? " (default)" : "",
                                 limit.empty() ? "no time limit" : "up to " + limit),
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

void check_compute_node(const host::Path& folder, const std::string& partition, const std::string& account,
                        Findings& found) {
  constexpr Time kPatience = 300 * kSecond;
  constexpr const char* kScript =
      R"(cd "$1" || exit; mkdir report; date +%s >report/clock; ./stint-runner 2>report/runner; for p in squeue rsync; do command -v $p >report/$p; done; mv report done)";
  host::copy_whole(own_runner(), folder / "stint-runner");
  host::LocalHost host;
  slurm::Client slurm(host);
  const auto submitted = host::now();
  const auto reply = slurm.submit({.name = "stint-doctor",
                                   .request = {60, {{.partition = partition, .account = account, .tasks = "1"}}},
                                   .argv = {"/bin/sh", "-c", kScript, "sh", folder},
                                   .log = folder / "log"});
  if (reply.answer != slurm::Answer::accepted)
    return found.push_back(
        {Level::problem, "test job", "Slurm did not take it: " + reply.message, "Give --partition or --account."});
  const auto has_reported = [&] { return std::ranges::count(host::list_folder(folder), "done") > 0; };
  bool has_ended = false;
  for (Time next_look = submitted + 10 * kSecond;
       !has_reported() && !has_ended && host::now() < submitted + kPatience;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    if (host::now() < next_look) continue;
    next_look += 20 * kSecond;
    const auto entries = slurm.look_up(reply.id);
    has_ended = entries && (entries->empty() || slurm::has_ended(entries->front().phase));
  }
  if (!has_reported() && !has_ended) {
    slurm.cancel({reply.id});
    return found.push_back({Level::note, "test job", "it did not start in 5 minutes, and was cancelled",
                            "Give --partition a short queue."});
  }
  if (!has_reported())
    return found.push_back({Level::problem, "test job", "the compute node could not write in this folder",
                            "Keep run directories on a file system that all nodes share."});
  const auto said = [&](const char* name) {
    return std::string(trim(host::read_file(folder / "done" / name).value_or("")));
  };
  found.push_back(
      contains(said("runner"), "usage")
          ? Finding{Level::ok, "test job", "the compute node sees this folder, and can start stint's runner"}
          : Finding{Level::problem, "test job", "the runner does not start there: " + said("runner"),
                    "Build stint against the compute nodes' libraries."});
  if (said("squeue").empty())
    found.push_back({Level::note, "test job", "the node has no squeue, so a runner cannot ask why it is ended",
                     "Put Slurm on PATH before `stint run`."});
  if (said("rsync").empty())
    found.push_back(
        {Level::note, "test job", "the node has no rsync", "Give ARCHIVE jobs a PARTITION whose nodes have it."});
  const auto clock = parse_integer(said("clock")).value_or(0) * kSecond;
  const auto skew = std::max({submitted - clock - kSecond, clock - host::now(), Time{0}});
  found.push_back(skew < 10 * kSecond
                      ? Finding{Level::ok, "clocks", "the compute node's agrees with this one"}
                      : Finding{Level::note, "clocks", "the compute node's is off by " + spoken_duration(skew),
                                "Tell the site. Jobs are safe, but queue times in `stint stats` will be wrong."});
}

}  // namespace stint::cli
