#pragma once

#include "engine/ops/open_run.hpp"
#include "engine/records/records.hpp"

namespace stint::ops {

Strings names_of(const graph::Graph& graph, const std::vector<graph::JobId>& jobs);

// Has a request applied, by the daemon or else by this process. Throws if it is refused, or is left waiting.
records::Answer send(OpenRun& run, records::Request request);

}  // namespace stint::ops
