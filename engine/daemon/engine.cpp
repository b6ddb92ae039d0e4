#include "engine/daemon/engine.hpp"

#include "support/names.hpp"

namespace stint::daemon {

Engine::Engine(const Campaign& campaign, const std::string& campaign_id, Surroundings surroundings, int max_redo)
    : books_(campaign, std::move(surroundings)),
      slots_(books_, campaign_id),
      watch_(books_, slots_),
      dispatcher_(books_, slots_, watch_),
      repairer_(books_, max_redo) {
  slots_.load();
  books_.load();
  for (const SlotId id : slots_.live()) books_.refresh_lane_from(books_.state.slots.at(id).first);
  auto& store = books_.world.store;
  store.put_fact("name", campaign.workflow.expid);
  if (store.fact("state").empty()) store.put_fact("state", "running");
}

Standing Engine::step() {
  const auto now = books_.world.now();
  dispatcher_.reap();
  slots_.remove_ended();
  watch_.read_notes();
  watch_.poll_if_due();
  for (const JobId job : books_.breaker.take_probes(now)) books_.refresh(job);
  has_acted_ = false;
  if (books_.has_changed || (wake_ && *wake_ <= now)) {
    repairer_.run();
    books_.has_changed = false;
    const auto& campaign = books_.campaign;
    const auto plan = make_plan(campaign.graph, campaign.lanes(), campaign.rules, books_.state, books_.world.now());
    wake_ = plan.wake;
    has_acted_ = dispatcher_.carry_out(plan);
  }
  const auto standing = conclude();
  books_.commit();
  watch_.drop_read_notes();
  return standing;
}

void Engine::catch_up() {
  watch_.read_notes();
  // With nothing left to run, no slot is needed to tell how it ended.
  if (books_.state.counts()[index_of(JobState::completed)] == books_.graph.size())
    books_.world.store.put_fact("state", "completed");
  books_.commit();
  watch_.drop_read_notes();
}

bool Engine::has_more() const { return has_acted_ && (books_.has_changed || (wake_ && *wake_ <= books_.world.now())); }

Standing Engine::conclude() {
  const auto& state = books_.state;
  const auto count = [&](JobState of) { return state.counts().at(index_of(of)); };
  auto standing = Standing::running;
  if (!books_.has_changed && !slots_.has_live() && state.running().empty() && !state.has_ready() &&
      !books_.breaker.will_probe()) {
    standing = count(JobState::held) > 0     ? Standing::held
               : count(JobState::failed) > 0 ? Standing::failed
                                             : Standing::completed;
  }
  // What still waits in a campaign without a failure waits for one, as a handler of failures does.
  std::vector<JobId> not_needed;
  for (JobId job = 0; standing == Standing::completed && count(JobState::waiting) > 0 && job < books_.graph.size();
       ++job) {
    if (state.of(job) == JobState::waiting) not_needed.push_back(job);
  }
  for (const JobId job : not_needed) books_.set(job, JobState::skipped, "its conditions were never met");
  if (standing != recorded_) books_.world.store.put_fact("state", std::string(kStandingNames[index_of(standing)]));
  recorded_ = standing;
  return standing;
}

}  // namespace stint::daemon
