#pragma once

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

enum class Late { keep, replace };

// Replaces the placeholders in a tree whose paths have a value by now. The rest stay as text.
// Names are looked up in `first` before the tree itself.
void substitute(Node& tree, const Node& first, Late late, SizeBudget& budget);

// Turns each section's DEPENDENCIES into a mapping from entry to options, so that files can add to it.
void normalise_dependencies(Node& tree);

}  // namespace stint::workflow
