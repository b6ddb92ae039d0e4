#pragma once

#include <memory>

#include "engine/campaign/campaign.hpp"
#include "engine/report/why.hpp"

namespace stint::ops {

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
  // For a command that reads the journals, or changes anything. It throws if those are still an older stint's.
  void require_upgraded() const;
  [[nodiscard]] std::unique_ptr<Campaign> campaign() const;
  // For a command line in a message.
  [[nodiscard]] std::string shown() const;

  const journal::Layout layout;

 private:
  struct Frozen;
  std::optional<store::Store> store_;
  std::unique_ptr<Frozen> frozen_;
  std::optional<report::Progress> progress_;
  Time logged_in_ = 0;
  bool is_old_;
  bool has_warned_ = false;
};

}  // namespace stint::ops
