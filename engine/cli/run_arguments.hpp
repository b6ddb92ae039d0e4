#pragma once

#include "engine/cli/command_line.hpp"
#include "engine/ops/request.hpp"

// What the commands on a campaign have in common.
namespace stint::cli {

using ops::OpenRun;

// All of it but the states.
void add_selection(Command& command, report::Selection& selection);

// RUN, and the one way to select jobs.
struct SelectionArguments {
  std::string run;
  report::Selection selection;
  bool as_json = false;
  void add_to(Command& command);
};

// Says what the user has yet to do for the change to take effect, and returns the exit status.
int conclude_request(OpenRun& run, const journal::Answer& answer);

}  // namespace stint::cli
