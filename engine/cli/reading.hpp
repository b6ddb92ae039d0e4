#pragma once

#include <memory>

#include "engine/campaign/campaign.hpp"
#include "engine/cli/commands.hpp"
#include "host/machine.hpp"

namespace stint::cli {

// The workflow's errors have been shown, and nothing is left to say.
class Rejected : public std::exception {};

struct WorkflowArguments {
  std::string workflow;
  std::string run_dir;
  Strings sets;
  bool takes_experiment_over = false;

  void add_to(Command& command, const char* run_dir_help = "The run directory (default: EXPID-run, here)");
};

// One command's reading of a workflow, and the problems that it has met.
class Reading {
 public:
  enum class Purpose {
    shape,  // Only the jobs and their order matter, so doubts are warnings.
    check,
    run
  };

  Reading(const WorkflowArguments& arguments, Purpose purpose) : arguments_(arguments), purpose_(purpose) {}

  // Runs a stage of the reading. If a Fatal ends it, all that is known so far is shown.
  template <class Stage>
  auto attempt(Stage stage) {
    try {
      return stage();
    } catch (const workflow::Fatal& fatal) {
      diagnostics.error(fatal.where, "{}", fatal.what());
      show_problems();
      throw Rejected();
    }
  }

  // From the user's files, or from the frozen copy if a run directory was named.
  workflow::Source source();
  // From the user's files. `variables` go before those of this process.
  workflow::Source load_files(Strings variables = {});
  std::unique_ptr<Campaign> campaign(workflow::Source source);
  // Shows the problems that are new, in the order of their places, and throws Rejected if one is an error.
  void show_problems();

  workflow::Diagnostics diagnostics;

 private:
  const WorkflowArguments& arguments_;
  Purpose purpose_;
  bool is_lenient_ = false;
  std::size_t shown_ = 0;
  std::optional<host::TemporaryFolder> clone_;
};

}  // namespace stint::cli
