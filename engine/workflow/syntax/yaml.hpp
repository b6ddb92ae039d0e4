#pragma once

#include <string>

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

// Decoded YAML or JSON text to a tree, with aliases and merge keys resolved and keys in upper case.
// Throws Fatal for text that cannot be parsed.
Node parse_yaml(std::string text, const std::string& file, SizeBudget& budget, Diagnostics& diagnostics);

// Numbers and booleans that were written without quotes stay so.
std::string to_yaml(const Node& tree);

}  // namespace stint::workflow
