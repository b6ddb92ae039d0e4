#pragma once

#include <functional>

#include "engine/workflow/source.hpp"

namespace stint::workflow {

struct LoadRequest {
  std::filesystem::path workflow;  // A file, a folder of YAML files, or an Autosubmit experiment folder.
  std::filesystem::path run_dir;   // Empty for the default, <EXPID>-run in the current folder.
  Strings sets;                    // KEY.PATH=VALUE
  Strings environment;             // NAME=VALUE
  // Makes a git project's files available, or throws. It is called at most once, and only if they are needed.
  std::function<ProjectFiles(const Project&)> clone;
  std::function<std::string(const std::filesystem::path&)> commit_of;
  // The campaign that has begun in a run directory, if any. Its folders must stay what they are.
  std::function<std::optional<Source>(const std::filesystem::path&)> begun_in;
  bool takes_experiment_over = false;
  bool needs_templates = true;
};

// Reads and merges the files, and resolves placeholders and FOR loops.
Source load(const LoadRequest& request, Diagnostics& diagnostics);

}  // namespace stint::workflow
