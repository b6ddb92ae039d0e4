#include "engine/cli/request.hpp"

#include <unistd.h>

#include "engine/daemon/loop.hpp"
#include "engine/daemon/run_directory.hpp"

namespace stint::cli {

Strings names_of(const graph::Graph& graph, const std::vector<graph::JobId>& jobs) {
  Strings names;
  for (const auto job : jobs) names.push_back(graph.name(job));
  return names;
}

records::Answer send(OpenRun& run, records::Request request) {
  if (::access(run.layout.root.c_str(), W_OK) != 0)
    throw UserError("you may not write in {}, so you cannot change that campaign.", run.shown());
  daemon::check_not_moved(run.graph().workflow().source, run.layout);
  request.by = fmt::format("{} on {}", host::user_name(), host::host_name());
  const auto answer = daemon::submit_request(run.layout, request);
  run.refresh();
  if (!answer)
    throw Failure("the daemon has not answered. The command is recorded, and takes effect when it does; see {}.",
                  run.layout.daemon_log().string());
  if (!answer->refusal.empty()) throw UserError("{}", answer->refusal);
  return *answer;
}

int conclude_request(OpenRun& run, const records::Answer& answer) {
  if (const auto status = run.status(); status.state == "stopped" && !status.daemon)
    fmt::print(stderr, "stint: no daemon is running. To go on: stint run {}\n", run.shown());
  if (answer.has_reached_slurm) return kDone;
  fmt::print(stderr,
             "stint: warning: Slurm does not answer, so queued slots are not yet cancelled. None will start a job that "
             "it should not.\n");
  return kDone;
}

}  // namespace stint::cli
