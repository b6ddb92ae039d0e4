#pragma once

#include "engine/journal/records.hpp"
#include "engine/ops/open_run.hpp"

namespace stint::ops {

Strings names_of(const graph::Graph& graph, const std::vector<graph::JobId>& jobs);

// Has a request applied, by the daemon or else by this process. Throws if it is refused, or is left waiting.
journal::Answer send(OpenRun& run, journal::Request request);

}  // namespace stint::ops
