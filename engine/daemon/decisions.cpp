#include "engine/daemon/decisions.hpp"

namespace stint::daemon {
namespace {

constexpr std::pair<Decision, Strings journal::Decisions::*> kLists[] = {
    {Decision::held, &journal::Decisions::held},
    {Decision::cancelled, &journal::Decisions::cancelled},
    {Decision::skipped, &journal::Decisions::skipped}};

}  // namespace

Decisions::Decisions(const graph::Graph& graph, journal::Ledger& ledger) : graph_(graph), ledger_(ledger) {
  const auto record = ledger.decisions();
  for (const auto& [decision, list] : kLists) {
    for (const auto& name : record.*list) {
      if (const auto job = graph.find(name)) jobs_[*job] = decision;
    }
  }
}

Decision Decisions::of(graph::JobId job) const {
  const auto found = jobs_.find(job);
  return found == jobs_.end() ? Decision::none : found->second;
}

void Decisions::set(graph::JobId job, Decision decision) {
  if (of(job) == decision) return;
  has_changes_ = true;
  jobs_[job] = decision;
  if (decision == Decision::none) jobs_.erase(job);
}

void Decisions::save() {
  if (!has_changes_) return;
  journal::Decisions record;
  for (const auto& [decision, list] : kLists) {
    for (const auto& [job, own] : jobs_) {
      if (own == decision) (record.*list).push_back(graph_.name(job));
    }
  }
  ledger_.put_decisions(record);
  has_changes_ = false;
}

}  // namespace stint::daemon
