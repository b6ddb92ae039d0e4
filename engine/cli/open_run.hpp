#pragma once

#include "engine/cli/command_line.hpp"
#include "engine/report/why.hpp"

namespace stint::cli {

// A campaign as a command finds it, with or without a daemon. Its graph is expanded only if it is asked for.
class OpenRun {
 public:
  // Throws, with the remedy, if the folder holds no campaign.
  explicit OpenRun(const std::string& folder);
  OpenRun(const OpenRun&) = delete;
  OpenRun& operator=(const OpenRun&) = delete;
  ~OpenRun();

  // Takes in what has happened since. References that these methods have returned no longer hold.
  void refresh();
  store::Store& store();
  const graph::Graph& graph();
  const report::Progress& progress();
  report::Status status();
  // It asks Slurm about a pending slot only if `may_ask_slurm`, and otherwise goes by the daemon's last look.
  report::Why why(graph::JobId job, bool may_ask_slurm);
  // For a command line in a message.
  [[nodiscard]] std::string shown() const;

  const records::Layout layout;

 private:
  struct Frozen;
  std::optional<store::Store> store_;
  std::unique_ptr<Frozen> frozen_;
  std::optional<report::Progress> progress_;
  Time logged_in_ = 0;
};

// All of it but the states.
void add_selection(Command& command, report::Selection& selection);

// RUN, and the one way to select jobs.
struct SelectionArguments {
  std::string run;
  report::Selection selection;
  bool as_json = false;
  void add_to(Command& command);
};

}  // namespace stint::cli
