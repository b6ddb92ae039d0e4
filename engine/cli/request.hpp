#pragma once

#include "engine/cli/open_run.hpp"
#include "engine/records/records.hpp"

namespace stint::cli {

Strings names_of(const graph::Graph& graph, const std::vector<graph::JobId>& jobs);

// Has a request applied, by the daemon or else by this process. Throws if it is refused, or is left waiting.
records::Answer send(OpenRun& run, records::Request request);
// Says what the user has yet to do for the change to take effect, and returns the exit status.
int conclude_request(OpenRun& run, const records::Answer& answer);

}  // namespace stint::cli
