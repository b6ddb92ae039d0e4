#pragma once

#include <map>

#include "engine/journal/ledger.hpp"
#include "engine/plan/state.hpp"

namespace stint::daemon {

enum class Decision { none, held, cancelled, skipped };

// What users have decided about jobs. One record holds it all, since one command may name a million jobs.
class Decisions {
 public:
  Decisions(const graph::Graph& graph, journal::Ledger& ledger);

  [[nodiscard]] Decision of(graph::JobId job) const;
  [[nodiscard]] const std::map<graph::JobId, Decision>& all() const { return jobs_; }
  void set(graph::JobId job, Decision decision);

  [[nodiscard]] bool has_changes() const { return has_changes_; }
  void save();

 private:
  const graph::Graph& graph_;
  journal::Ledger& ledger_;
  std::map<graph::JobId, Decision> jobs_;
  bool has_changes_ = false;
};

}  // namespace stint::daemon
