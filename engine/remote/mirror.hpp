#pragma once

#include <set>

#include "base/json.hpp"
#include "engine/journal/journal.hpp"

namespace stint::remote {

// The run directory's copy of the records and logs of a cluster's jobs. It holds only what the cluster has confirmed.
class Mirror {
 public:
  Mirror(journal::Layout layout, std::filesystem::path markers)
      : layout_(std::move(layout)), journal_(host_, layout_), markers_(std::move(markers)) {}

  // The jobs whose records may change without a note, as they are on disk.
  const std::set<std::string>& load_open_jobs();
  [[nodiscard]] bool is_open(const std::string& job) const { return open_.contains(job); }
  void set_open(const std::string& job, bool is_open);

  // The job's name, the number of its entries, and how much of each of its logs is here.
  [[nodiscard]] Json holdings(const std::string& job);
  // Takes in what the runner says of one job's folder, and returns the job's name.
  std::string update(const Json& folder);
  void add_note(const std::string& name, const std::string& text) const;

 private:
  journal::Layout layout_;
  host::LocalHost host_;
  journal::Journal journal_;
  std::filesystem::path markers_;
  std::set<std::string> open_;
};

}  // namespace stint::remote
