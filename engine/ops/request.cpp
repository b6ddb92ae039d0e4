#include "engine/ops/request.hpp"

#include <unistd.h>

#include "engine/campaign/run_directory.hpp"
#include "engine/daemon/loop.hpp"
#include "host/machine.hpp"

namespace stint::ops {

Strings names_of(const graph::Graph& graph, const std::vector<graph::JobId>& jobs) {
  Strings names;
  for (const auto job : jobs) names.push_back(graph.name(job));
  return names;
}

journal::Answer send(OpenRun& run, journal::Request request) {
  if (::access(run.layout.root.c_str(), W_OK) != 0)
    throw UserError("you may not write in {}, so you cannot change that campaign.", run.shown());
  run.require_upgraded();
  check_not_moved(run.graph().workflow().source, run.layout);
  request.by = fmt::format("{} on {}", host::user_name(), host::host_name());
  const auto answer = daemon::submit_request(run.layout, request);
  run.refresh();
  if (!answer)
    throw Failure("the daemon has not answered. The command is recorded, and takes effect when it does; see {}.",
                  run.layout.daemon_log().string());
  if (!answer->refusal.empty()) throw UserError("{}", answer->refusal);
  return *answer;
}

}  // namespace stint::ops
