#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

// One option of a #SBATCH line.
struct SbatchOption {
  std::string name;  // The long name, where a short one is known.
  std::string value;
  std::string typed;
};

// The options of one line; none if it is no #SBATCH line.
std::vector<SbatchOption> sbatch_options(std::string_view line);

// What the #SBATCH lines at the top of a script ask for.
struct ScriptRequest {
  Node keys = Node::mapping();  // The options that have a key in the language, such as WALLCLOCK.
  std::vector<Node> other_lines;
  bool has_lines = false;
  std::optional<Node> job_name;
};

ScriptRequest read_sbatch_lines(std::string_view script, const Origin& start, Diagnostics& diagnostics);

// False, and reported, for an option that stint must set itself or cannot work with.
bool check_sbatch_option(const SbatchOption& option, const Origin& where, Diagnostics& diagnostics);

}  // namespace stint::workflow
