#include "engine/daemon/engine.hpp"

#include "engine/remote/cluster.hpp"
#include "support/names.hpp"

namespace stint::daemon {

namespace {

// The wait that only the user can end, if the plan has no other kind.
std::optional<plan::Wait> impasse_in(const plan::Plan& plan) {
  std::optional<plan::Wait> found;
  for (const auto& [section, wait] : plan.waits) {
    if (plan.wake || (wait != plan::Wait::budget && wait != plan::Wait::too_few)) return std::nullopt;
    found = std::min(wait, found.value_or(wait));
  }
  return found;
}

constexpr const char* kOutOfBudget =
    "The next job could take the campaign past CONFIG.BUDGET. To go on, raise it, `stint reload` and `stint run`.";
constexpr const char* kDeadlock =
    "A wrapper waits for more jobs than can become ready. To go on, lower its MIN_WRAPPED or make its POLICY flexible, "
    "`stint reload` and `stint run`.";

}  // namespace

Engine::Engine(const Campaign& campaign, const std::string& campaign_id, Surroundings surroundings, int max_redo)
    : books_(campaign, std::move(surroundings)),
      reachability_(books_),
      slots_(books_, campaign_id),
      watch_(books_, slots_),
      dispatcher_(books_, slots_, watch_),
      repairer_(books_, max_redo),
      requests_(books_, slots_, dispatcher_, repairer_),
      notifier_(books_) {
  slots_.load();
  books_.load();
  for (const SlotId id : slots_.live()) {
    books_.refresh_lanes_of(books_.state.slots.at(id));
    books_.remember_orders_of(books_.state.slots.at(id));
  }
  auto& store = books_.world.store;
  store.put_fact("name", campaign.workflow.expid);
  if (store.fact("state").empty()) store.put_fact("state", "running");
  books_.state.mode = books_.decisions.mode();
  notifier_.start();
}

void Engine::resume() {
  books_.note_attendance();
  const bool was_stopped = books_.decisions.mode() == plan::State::Mode::stopped;
  books_.decisions.set_mode(plan::State::Mode::running);
  books_.state.mode = plan::State::Mode::running;
  if (was_stopped) dispatcher_.renew_running_orders();
}

Standing Engine::step() {
  const auto now = books_.world.now();
  if (reachability_.follow()) {
    watch_.poll_at_once();
    books_.ordered.clear();  // A STAGE may have to go to another login host.
  }
  dispatcher_.reap();
  slots_.remove_ended();
  watch_.read_notes();
  watch_.poll_if_due();
  reachability_.cut_off();
  if (!books_.is_any_busy() && watch_.take_sign_of_requests()) requests_.apply_all();
  for (const JobId job : books_.breaker.take_probes(now)) books_.refresh(job);
  has_acted_ = false;
  const bool plans = is_plan_due();
  if (plans) plan_and_act();
  const auto standing = conclude();
  if (plans || !books_.has_moved_on || standing != Standing::running || std::abs(now - committed_at_) >= patience())
    commit(standing != Standing::running);
  if (!has_more()) requests_.finish(has_acted_);
  return standing;
}

// A large campaign gathers routine news for so long before it commits. Its queued slots keep it going meanwhile.
Time Engine::patience() const {
  constexpr Time kPerSlot = 100;
  const auto beyond = books_.world.is_lasting ? std::ssize(books_.state.slots) - books_.world.prompt_slots : 0;
  return std::clamp<Time>(beyond * kPerSlot, 0, std::min(books_.campaign.config.poll_seconds, 60) * kSecond);
}

// A plan costs time for every slot, so routine news calls for one only when a good share of the slots is used up.
bool Engine::is_plan_due() const {
  constexpr std::size_t kShare = 8;
  constexpr int kMostPauses = 10;
  const auto now = books_.world.now();
  if (books_.has_changed || (wake_ && *wake_ <= now)) return true;
  if (!books_.has_moved_on) return false;
  const auto left = books_.state.slots.size();
  const int pauses = left <= planned_slots_ - planned_slots_ / kShare ? 1 : kMostPauses;
  return std::abs(now - planned_at_) >= pauses * patience() || books_.state.has_ready_without_slot() ||
         !books_.suspended.empty();
}

void Engine::plan_and_act() {
  repairer_.run();
  books_.has_changed = books_.has_moved_on = false;
  planned_at_ = books_.world.now();
  const auto& campaign = books_.campaign;
  auto plan = make_plan(campaign.graph, campaign.lanes(), campaign.rules, books_.state, planned_at_);
  wake_ = plan.wake;
  impasse_ = impasse_in(plan);
  has_acted_ = dispatcher_.carry_out(std::move(plan));
  planned_slots_ = books_.state.slots.size();
  if (books_.state.mode == plan::State::Mode::running) books_.notice("daemon", "");
}

void Engine::commit(bool is_last) {
  committed_at_ = books_.world.now();
  notifier_.gather();
  books_.commit();
  watch_.drop_read_notes();
  notifier_.send_if_due(is_last);
}

void Engine::give_up(const std::string& why) {
  books_.notice("daemon", "The daemon has stopped: " + why, "daemon_stopped");
  commit(true);
}

void Engine::catch_up() {
  reachability_.follow();
  watch_.read_notes();
  // With nothing left to run, no slot is needed to tell how it ended.
  if (books_.state.counts()[index_of(JobState::completed)] == books_.graph.size()) record(Standing::completed);
  books_.commit();
  watch_.drop_read_notes();
}

bool Engine::has_more() const { return has_acted_ && is_plan_due(); }

// Parallel file systems send no word of changes, so the inbox has to be listed; less often after a quiet spell.
Time Engine::rest() const {
  const Time quiet = books_.world.now() - planned_at_;
  return has_more() ? 0 : std::clamp<Time>(std::max(patience() / 30, quiet / 20), kSecond / 5, kSecond);
}

// With no job running and no slot queued.
Standing Engine::standing_when_idle() const {
  const auto& state = books_.state;
  if (state.has_ready()) return impasse_ ? Standing::held : Standing::running;
  // The daemon stays for a release.
  const auto is_in_the_way = [&](const auto& decided) {
    return decided.second == Decision::held && state.unmet(decided.first) == 0;
  };
  if (books_.breaker.will_probe() || std::ranges::any_of(books_.decisions.all(), is_in_the_way))
    return Standing::running;
  const auto& counts = state.counts();
  return counts[index_of(JobState::held)] > 0     ? Standing::held
         : counts[index_of(JobState::failed)] > 0 ? Standing::failed
                                                  : Standing::completed;
}

Standing Engine::conclude() {
  const auto& state = books_.state;
  const auto is_idle = [&] {
    return !books_.has_changed && !books_.has_moved_on && !slots_.has_live() && state.running().empty() &&
           std::ranges::none_of(books_.world.clusters, &remote::Cluster::is_fetching_logs);
  };
  if (is_idle() && standing_when_idle() != Standing::running) watch_.fetch_last_notes();
  auto standing = is_idle() ? standing_when_idle() : Standing::running;
  if (standing == Standing::running && books_.decisions.mode() != plan::State::Mode::running && !has_more())
    standing = Standing::stopped;
  if (state.mode == plan::State::Mode::running || !state.has_ready()) {
    const bool is_stuck = standing == Standing::held && impasse_;
    books_.notice("budget", !is_stuck ? "" : impasse_ == plan::Wait::budget ? kOutOfBudget : kDeadlock, "alarm");
  }
  // What still waits in a campaign without a failure waits for one, as a handler of failures does.
  std::vector<JobId> not_needed;
  for (JobId job = 0;
       standing == Standing::completed && state.counts()[index_of(JobState::waiting)] > 0 && job < books_.graph.size();
       ++job) {
    if (state.of(job) == JobState::waiting) not_needed.push_back(job);
  }
  for (const JobId job : not_needed) books_.set(job, JobState::skipped, "its conditions were never met");
  record(standing);
  return standing;
}

void Engine::record(Standing standing) {
  if (std::exchange(recorded_, standing) == standing) return;
  const std::string word(kStandingNames[index_of(standing)]);
  if (books_.world.store.fact("state") == word) return;
  books_.world.store.put_fact("state", word);
  if (standing != Standing::running && standing != Standing::stopped)
    books_.log("ended", std::nullopt,
               fmt::format("the campaign {} {}", standing == Standing::held ? "is" : "has", word));
}

}  // namespace stint::daemon
