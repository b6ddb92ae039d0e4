#pragma once

#include <map>

#include "engine/graph/graph.hpp"
#include "engine/records/ledger.hpp"

namespace stint::daemon {

enum class Decision { none, held, cancelled, skipped };

// What users have decided about jobs. One record holds it all, since one command may name a million jobs.
class Decisions {
 public:
  Decisions(const graph::Graph& graph, records::Ledger& ledger);

  [[nodiscard]] Decision of(graph::JobId job) const;
  [[nodiscard]] const std::map<graph::JobId, Decision>& all() const { return jobs_; }
  void set(graph::JobId job, Decision decision);
  [[nodiscard]] bool is_stopped() const { return is_stopped_; }
  void set_stopped(bool is_stopped);

  [[nodiscard]] bool has_changes() const { return has_changes_; }
  void save();

 private:
  const graph::Graph& graph_;
  records::Ledger& ledger_;
  std::map<graph::JobId, Decision> jobs_;
  bool is_stopped_ = false;
  bool has_changes_ = false;
};

}  // namespace stint::daemon
