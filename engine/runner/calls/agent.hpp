#pragma once

#include "engine/journal/layout.hpp"

namespace stint::runner {

// On a cluster's login node, for a daemon on another machine: carries out its calls, and sends it the runners' notes
// with the records that they speak of. It talks on its input and output, and ends with them.
void serve_daemon(const journal::Layout& layout);

}  // namespace stint::runner
