#pragma once

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

// Replaces each mapping that has a FOR key by its copies. A loop whose NAME still holds a placeholder waits.
// True if anything was expanded.
bool expand_loops(Node& tree, SizeBudget& budget, Diagnostics& diagnostics);

// Removes the loops that are still waiting, each with a warning.
void drop_waiting_loops(Node& tree, Diagnostics& diagnostics);

}  // namespace stint::workflow
