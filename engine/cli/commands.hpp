#pragma once

#include <optional>
#include <string>

#include "support/text.hpp"

// One function for each command. Each returns the exit status, or throws a UserError or a Failure.
namespace stint::cli {

inline constexpr int kDone = 0;
inline constexpr int kWorkFailed = 1;
inline constexpr int kBadInput = 2;

struct WorkflowArguments {
  std::string workflow;
  std::string run_dir;
  Strings sets;
};

int check(const WorkflowArguments& arguments, bool ask_slurm);
int graph(const WorkflowArguments& arguments, const std::string& format);
int inspect(const WorkflowArguments& arguments, const std::string& name);
int config(const WorkflowArguments& arguments, const std::string& key, bool as_json);
int schema();

struct RunArguments {
  bool detach = false;
  bool once = false;
  std::optional<int> max_redo;
};

int run(const WorkflowArguments& workflow, const RunArguments& arguments);

int status(const std::string& run_dir, bool as_json);
int jobs(const std::string& run_dir, const std::string& pattern, bool as_json);
int logs(const std::string& run_dir, const std::string& name, std::optional<int> attempt);

int sandbox_up(const std::string& folder, const Strings& settings);
int sandbox_down(const std::string& folder);
int sandbox_status(const std::string& folder);
int sandbox_env(const std::string& folder);

}  // namespace stint::cli
