#include "engine/plan/state.hpp"

#include <algorithm>

#include "base/names.hpp"

namespace stint::plan {

std::vector<JobId> Slot::starts() const {
  if (!is_pack()) return {first};
  std::vector<JobId> jobs;
  for (const auto& stretch : stretches) jobs.push_back(stretch.first);
  return jobs;
}

void State::start(const std::vector<bool>& completed) {
  const auto& graph = *graph_;
  states_.assign(graph.size(), JobState::waiting);
  unmet_.resize(graph.node_count());
  ready_.resize(graph.workflow().sections.size());
  counts_[index_of(JobState::waiting)] = graph.size();
  for (JobId node = 0; node < graph.node_count(); ++node)
    unmet_[node] = static_cast<std::uint32_t>(graph.links_before(node).size());
  for (JobId job = 0; job < std::min(graph.size(), static_cast<JobId>(completed.size())); ++job) {
    if (!completed[job]) continue;
    states_[job] = JobState::completed;
    --counts_[index_of(JobState::waiting)];
    ++counts_[index_of(JobState::completed)];
    for (const auto& child : graph.links_after(job)) {
      if (child.condition != 0 && !satisfies({JobState::completed, false, 0}, graph.condition(child))) continue;
      if (--unmet_[child.job] > 0 || child.job < graph.size()) continue;
      for (const auto& beyond : graph.links_after(child.job)) --unmet_[beyond.job];
    }
  }
  std::vector<JobId> ready;
  for (JobId job = 0; job < graph.size(); ++job) {
    if (is_ready(job)) ready.push_back(job);
  }
  for (const JobId job : ready) propagate(job, {JobState::waiting, false, 0});
}

bool State::satisfies(const Standing& parent, const workflow::Condition& condition) {
  using workflow::Status;
  const bool is_done = parent.state == JobState::completed || parent.is_passed;
  const bool has_failed = parent.state == JobState::failed;
  const bool is_running = parent.state == JobState::running;
  const bool has_passed_step = parent.steps >= condition.from_step;
  if (condition.status == Status::failed) return has_failed || (is_done && condition.weak);
  if (is_done || (has_failed && condition.weak)) return true;
  switch (condition.status) {
    case Status::completed:
    case Status::skipped: return has_failed && condition.from_step > 0 && has_passed_step;
    case Status::running: return is_running && has_passed_step;
    case Status::ready: return is_running || parent.is_ready;
    default: return is_running || (parent.is_ready && parent.state == JobState::queued);
  }
}

// A skipped handler waits for its parent to end, and not for a failure that may never come.
workflow::Condition State::asked_by(JobState child, const graph::Link& edge) const {
  auto condition = graph_->condition(edge);
  if (child == JobState::skipped && condition.status == workflow::Status::failed) condition.weak = true;
  return condition;
}

State::Standing State::standing(JobId job) const {
  if (of(job) == JobState::skipped && left_out_.contains(job)) return {JobState::failed, false, 0};
  const auto steps = steps_.find(job);
  return {of(job), is_ready(job), steps == steps_.end() ? 0 : steps->second,
          of(job) == JobState::skipped && unmet_[job] == 0};
}

void State::set(JobId job, JobState state) {
  const auto before = standing(job);
  const auto old = of(job);
  --counts_.at(index_of(old));
  ++counts_.at(index_of(state));
  if ((old == JobState::skipped) != (state == JobState::skipped)) {
    for (const auto& parent : graph_->direct_parents(job)) {
      unmet_[job] += satisfies(standing(parent.job), asked_by(old, parent)) ? 1 : 0;
      unmet_[job] -= satisfies(standing(parent.job), asked_by(state, parent)) ? 1 : 0;
    }
  }
  states_[job] = state;
  queued_.erase(job);
  running_.erase(job);
  if (state == JobState::queued) queued_.insert(job);
  if (state == JobState::running) running_.insert(job);
  propagate(job, before);
}

void State::set_left_out(JobId job, bool is_left_out) {
  if (is_left_out == left_out_.contains(job)) return;
  const auto before = standing(job);
  is_left_out ? static_cast<void>(left_out_.insert(job)) : static_cast<void>(left_out_.erase(job));
  propagate(job, before);
}

void State::set_steps(JobId job, int steps) {
  const auto before = standing(job);
  if (steps == before.steps) return;
  steps_[job] = steps;
  propagate(job, before);
}

// A job that becomes ready may itself satisfy an edge, so a change can spread.
void State::propagate(JobId job, Standing before) {
  struct Change {
    JobId job;
    Standing before;
    Standing after;
  };
  std::vector<Change> changes{{job, before, standing(job)}};
  const auto count = [&](JobId child, bool is_met) {
    const auto child_before = standing(child);
    is_met ? --unmet_[child] : ++unmet_[child];
    if (const auto after = standing(child);
        after.is_ready != child_before.is_ready || after.is_passed != child_before.is_passed)
      changes.push_back({child, child_before, after});
  };
  std::size_t next = 0;
  while (next < changes.size()) {  // It grows meanwhile.
    const auto change = changes[next++];
    auto& ready = ready_[graph_->section_of(change.job)];
    if (change.after.is_ready) ready.insert(ready.end(), rank(change.job));
    if (!change.after.is_ready) ready.erase(rank(change.job));
    for (const auto& child : graph_->links_after(change.job)) {
      const auto condition = child.job < graph_->size() ? asked_by(of(child.job), child) : graph_->condition(child);
      const bool is_met = satisfies(change.after, condition);
      if (is_met == satisfies(change.before, condition)) continue;
      if (child.job < graph_->size()) {
        count(child.job, is_met);
      } else if (is_met ? --unmet_[child.job] == 0 : unmet_[child.job]++ == 0) {
        for (const auto& beyond : graph_->links_after(child.job)) count(beyond.job, is_met);
      }
    }
  }
}

bool State::has_ready() const {
  return std::ranges::any_of(ready_, [](const auto& jobs) { return !jobs.empty(); });
}

bool State::has_ready_without_slot() const {
  return std::ranges::any_of(ready_, [&](const auto& jobs) {
    return std::ranges::any_of(jobs, [&](const Rank& ready) { return of(ready.second) == JobState::waiting; });
  });
}

}  // namespace stint::plan
