// The test job, from both sides.
#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "engine/runner/doctor/doctor.hpp"
#include "engine/runner/tracking/preload.hpp"
#include "host/host.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::doctor {
namespace {

constexpr const char* kReport = "findings";
constexpr const char* kLibrary = "tracker.so";
constexpr Time kLargestSkew = 10 * kSecond;

Finding judged(bool is_sound, const char* topic, const char* if_sound, const std::string& if_not, const char* remedy) {
  return is_sound ? Finding{Finding::Level::ok, topic, if_sound}
                  : Finding{Finding::Level::problem, topic, if_not, remedy};
}

Finding of_clock(Time clock, Time earliest, Time latest, const char* whose) {
  const auto skew = std::max({earliest - clock - kSecond, clock - latest, Time{0}});
  if (skew < kLargestSkew) return {Finding::Level::ok, "clocks", fmt::format("{} agree", whose)};
  return {Finding::Level::note, "clocks", fmt::format("{} differ by {}", whose, spoken_duration(skew)),
          "Tell the site. Jobs are safe, but queue times in `stint stats` will be wrong."};
}

void check_two_nodes(const host::Path& folder, std::int64_t nodes, Findings& found) {
  constexpr const char* kOnEach = R"sh(cd "$0" || exit; echo "clock=$(date +%s)"; echo >"written.$SLURM_PROCID"
    ln "written.$SLURM_PROCID" first 2>/dev/null && echo linked
    LD_PRELOAD=./$1 grep -q "$1" /proc/self/maps && echo loaded)sh";
  const auto last = folder / fmt::format("written.{}", nodes - 1);
  host::write_file(folder / kLibrary, runner::tracking_library());
  host::stamp_of(last);  // As a runner looks before a script, which a cache may remember.
  const auto began = host::now();
  const auto step = host::run_command({.argv = {"srun", "--mpi=none", "/bin/sh", "-c", kOnEach, folder, kLibrary}});
  const bool is_seen = host::stamp_of(last).has_value();
  const auto said = words(step.out);
  if (said.empty())
    return found.push_back(
        {Finding::Level::problem, "test job", "srun has failed: " + std::string(trim(step.err)), "Ask the site."});
  if (nodes == 1)
    found.push_back(
        {Finding::Level::note, "test job", "it got only one node", "Give --partition one that allows two."});
  if (nodes > 1) {
    found.push_back(
        judged(is_seen, "two nodes", "a file that one writes is seen at once by the other",
               "a file that one has written is not seen by the other",
               "Choose another file system for work and run directories, or stint may miss a job's files."));
    found.push_back(judged(std::ranges::count(said, "linked") == 1, "two nodes", "only one can link a given name",
                           "both, or neither, could link one name", "Choose another file system for run directories."));
  }
  found.push_back(judged(std::ranges::count(said, "loaded") == nodes, "tracking",
                         "each node can preload stint's library",
                         "a node cannot preload stint's library: " + std::string(trim(step.err)),
                         "Set RECOVERY.TRACK: false, and list each job's files under SEAL."));
  Finding worst{Finding::Level::ok};
  for (const auto& word : said) {
    if (word.starts_with("clock=") && worst.level == Finding::Level::ok)
      worst = of_clock(parse_integer(split(word, '=')[1]).value_or(0) * kSecond, began, host::now(),
                       "those of the compute nodes");
  }
  if (nodes > 1) found.push_back(worst);
}

// False if it has not started in time.
bool await_report(slurm::Client& slurm, const std::string& id, const host::Path& folder) {
  constexpr Time kPatience = 300 * kSecond;
  const auto submitted = host::now();
  for (Time next_look = submitted + 10 * kSecond; !host::stamp_of(folder / kReport);) {
    if (host::now() > submitted + kPatience) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    if (host::now() < next_look) continue;
    next_look += 20 * kSecond;
    if (const auto entries = slurm.look_up(id);
        entries && (entries->empty() || slurm::has_ended(entries->front().phase)))
      break;
  }
  return true;
}

}  // namespace

void examine_nodes(const host::Path& folder) {
  Findings found{{Finding::Level::ok, "test job", "the compute node sees this folder, and can start stint's runner"}};
  if (!host::find_program("squeue"))
    found.push_back({Finding::Level::note, "test job", "the node has no squeue, so a runner cannot ask why it is ended",
                     "Put Slurm on PATH before `stint run`."});
  if (!host::find_program("rsync"))
    found.push_back({Finding::Level::note, "test job", "the node has no rsync",
                     "Give ARCHIVE jobs a PARTITION whose nodes have it."});
  check_two_nodes(folder, parse_integer(host::environment_value("SLURM_JOB_NUM_NODES")).value_or(1), found);
  host::write_file(folder / "clock", std::to_string(host::now()));
  host::write_file(folder / kReport, text_of(found));
}

void check_compute_nodes(const host::Path& folder, const Visit& visit, Findings& found) {
  // On a remote platform, this program is the runner.
  const auto self = host::own_executable();
  host::copy_whole(self.filename() == "stint" ? self.parent_path() / "stint-runner" : self, folder / "stint-runner");
  host::LocalHost host;
  slurm::Client slurm(host, visit.cluster);
  slurm::Submission job{
      .name = "stint-doctor",
      .request = {60, {{.partition = visit.partition, .account = visit.account, .nodes = "2", .tasks_per_node = "1"}}},
      .argv = {folder / "stint-runner", "examine-nodes", folder},
      .log = folder / "log",
      .cluster = visit.cluster};
  if (slurm.test(job).answer != slurm::Answer::accepted) job.request.components[0].nodes = "1";
  const auto submitted = host::now();
  const auto reply = slurm.submit(job);
  if (reply.answer != slurm::Answer::accepted)
    return found.push_back({Finding::Level::problem, "test job", "Slurm did not take it: " + reply.message,
                            "Give --partition or --account."});
  if (!await_report(slurm, reply.id, folder)) {
    slurm.cancel({reply.id});
    return found.push_back({Finding::Level::note, "test job", "it did not start in 5 minutes, and was cancelled",
                            "Give --partition a short queue."});
  }
  const auto report = host::read_file(folder / kReport);
  const auto log = report ? "" : host::read_tail(job.log, 3);
  if (!report && log.empty())
    return found.push_back({Finding::Level::problem, "test job", "the compute node could not write in this folder",
                            "Keep run directories on a file system that all nodes share."});
  if (!report)
    return found.push_back({Finding::Level::problem, "test job",
                            "the runner does not start there: " + std::string(trim(log)),
                            "Build stint against the compute nodes' libraries."});
  std::ranges::move(findings_in(*report), std::back_inserter(found));
  found.push_back(of_clock(parse_integer(host::read_file(folder / "clock").value_or("")).value_or(0), submitted,
                           host::now(), "this one and the compute node's"));
}

}  // namespace stint::doctor
