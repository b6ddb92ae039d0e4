#pragma once

#include <filesystem>
#include <string>

#include "engine/workflow/syntax/node.hpp"

namespace stint::workflow {

// Where the templates and the model's own configuration come from.
struct Project {
  enum class Type { none, local, git, svn };
  Type type = Type::none;
  std::string destination;  // The folder's name under proj/.
  std::string origin;       // A folder, or a repository's address.
  std::string branch;
  std::string commit;
  Strings submodules;  // Empty for all of them.
  bool fetch_submodules = true;
  bool single_branch = true;
  Origin where;
};

Project read_project(const Node& tree, Diagnostics& diagnostics);

// A project's files on this machine.
struct ProjectFiles {
  std::filesystem::path folder;
  std::string commit;
  bool is_clone = false;
};

}  // namespace stint::workflow
