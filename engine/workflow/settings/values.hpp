#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "engine/workflow/syntax/node.hpp"

// Scalars as the types that keys need. Each takes a node that may be null, and gives nothing for that,
// or for a wrong value, which it reports.
namespace stint::workflow {

struct Bounds {
  std::int64_t lowest = 0;
  std::int64_t highest = 1'000'000'000;
};

std::optional<std::string> read_text(const Node* node, Diagnostics& diagnostics);
std::optional<int> read_integer(const Node* node, Bounds bounds, Diagnostics& diagnostics);
std::optional<double> read_number(const Node* node, Bounds bounds, Diagnostics& diagnostics);
std::optional<bool> read_boolean(const Node* node, Diagnostics& diagnostics);
// For the keys that Autosubmit has, where anything but true is false.
std::optional<bool> read_switch(const Node* node, Diagnostics& diagnostics);
// The position of the value among `choices`, which are in lower case.
std::optional<std::size_t> read_choice(const Node* node, std::span<const std::string_view> choices,
                                       Diagnostics& diagnostics);
// Seconds, from HH:MM, HH:MM:SS or D-HH:MM:SS.
std::optional<std::int64_t> read_wallclock(const Node* node, Diagnostics& diagnostics);
// Seconds, from 90s, 20m, 2h or 1d, or from a wall time.
std::optional<std::int64_t> read_duration(const Node* node, Diagnostics& diagnostics);
// Null unless the node is a mapping with entries.
const Node* read_mapping(const Node* node, Diagnostics& diagnostics);

// A section's, member's or experiment's name becomes part of file names. False, and reported, if it cannot.
bool check_name(std::string_view name, std::string_view what, const Origin& where, Diagnostics& diagnostics);

}  // namespace stint::workflow
