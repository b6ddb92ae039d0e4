#include "engine/daemon/engine.hpp"

#include "base/names.hpp"
#include "engine/daemon/end_check.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {

namespace {

// Why the plan is stuck, if each of its waits is one that only the user can end: BUDGET or MIN_WRAPPED.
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
constexpr const char* kOutOfRoom =
    "No chunk fits in CONFIG.DISK_BUDGET, and no job is left that could make room. See to failed archive jobs, purge "
    "more, or raise the budget and `stint reload`.";
constexpr const char* kDeadlock =
    "A wrapper waits for more jobs than can become ready. To go on, lower its MIN_WRAPPED or make its POLICY flexible, "
    "`stint reload` and `stint run`.";

}  // namespace

Engine::Engine(const Campaign& campaign, const std::string& campaign_id, Ports ports, int max_redo)
    : table_(campaign, std::move(ports)),
      reachability_(table_),
      slots_(table_, campaign_id),
      pools_(table_),
      watch_(table_, slots_, pools_),
      dispatcher_(table_, slots_, watch_),
      feeder_(table_, dispatcher_, pools_),
      waits_(table_),
      repairer_(table_, max_redo),
      requests_(table_, slots_, dispatcher_, repairer_, pools_),
      notifier_(table_) {
  slots_.load();
  table_.load();
  pools_.load();
  for (const SlotId id : slots_.live()) {
    if (table_.conditions.slots.at(id).is_pool) continue;
    table_.refresh_lanes_of(table_.conditions.slots.at(id));
    table_.remember_orders_of(table_.conditions.slots.at(id));
  }
  follow_cuts();
  auto& store = table_.ports.store;
  store.put_fact("name", campaign.workflow.expid);
  if (store.fact("state").empty()) store.put_fact("state", "running");
  table_.conditions.mode = planning_mode(table_.control().mode);
  notifier_.start();
}

void Engine::resume() {
  table_.note_attendance();
  auto control = table_.control();
  control.mode = journal::Mode::running;
  table_.set_control(std::move(control));
  table_.conditions.mode = plan::State::Mode::running;
}

Standing Engine::step() {
  const auto now = table_.ports.now();
  if (reachability_.follow()) {
    watch_.poll_at_once();
    table_.share_control();
    table_.outdate_orders();  // A STAGE may have to go to another login host.
  }
  dispatcher_.reap();
  slots_.remove_ended();
  watch_.read_notes();
  // A lasting daemon has polled Slurm lately, so it puts the poll off while a user's command is waiting.
  if (!table_.ports.is_lasting || !watch_.can_put_poll_off()) watch_.poll_if_due();
  reachability_.cut_off();
  if (!table_.sites.is_any_busy() && watch_.take_sign_of_requests()) requests_.apply_all();
  for (const JobId job : table_.attempts.breaker.take_probes(now)) table_.refresh(job);
  follow_cuts();
  waits_.look();
  has_acted_ = false;
  const bool plans = is_plan_due();
  if (plans) plan_and_act();
  const auto standing = conclude();
  if (plans || !table_.has_moved_on || standing != Standing::running || std::abs(now - committed_at_) >= commit_delay())
    commit(standing != Standing::running);
  if (!has_more()) requests_.finish(has_acted_);
  pack_if_due(standing == Standing::completed || standing == Standing::failed);
  return standing;
}

// A large campaign gathers routine news for so long before it commits. Its queued slots keep it going meanwhile.
Time Engine::commit_delay() const {
  constexpr Time kPerSlot = 100;
  const auto beyond = table_.ports.is_lasting ? std::ssize(table_.conditions.slots) - table_.ports.prompt_slots : 0;
  return std::clamp<Time>(beyond * kPerSlot, 0, std::min(table_.campaign.config.poll_seconds, 60) * kSecond);
}

// A plan costs time for every slot, so routine news calls for one only when a good share of the slots is used up.
bool Engine::is_plan_due() const {
  constexpr std::size_t kShare = 8;
  constexpr int kMostPauses = 10;
  const auto now = table_.ports.now();
  if (table_.has_changed || (wake_ && *wake_ <= now)) return true;
  if (!table_.has_moved_on) return false;
  const auto left = table_.conditions.slots.size();
  const int pauses = left <= planned_slots_ - planned_slots_ / kShare ? 1 : kMostPauses;
  return std::abs(now - planned_at_) >= pauses * commit_delay() || table_.state.has_ready_without_slot() ||
         !table_.suspended().empty();
}

void Engine::follow_cuts() {
  table_.follow_cuts([this](const std::vector<JobId>& needed) { repairer_.suspend_results_without(needed); });
}

void Engine::plan_and_act() {
  repairer_.run();
  follow_cuts();
  feeder_.feed();
  follow_cuts();
  table_.has_changed = table_.has_moved_on = false;
  planned_at_ = table_.ports.now();
  const auto& campaign = table_.campaign;
  auto plan = make_plan(campaign.graph, campaign.lanes(), campaign.rules, table_.state, planned_at_);
  if (const auto wake = feeder_.wake()) plan.wake = std::min(*wake, plan.wake.value_or(*wake));
  wake_ = plan.wake;
  impasse_ = impasse_in(plan);
  has_acted_ = dispatcher_.carry_out(std::move(plan));
  planned_slots_ = table_.conditions.slots.size();
  if (table_.conditions.mode == plan::State::Mode::running) table_.events.notice("daemon", "");
}

void Engine::commit(bool is_last) {
  committed_at_ = table_.ports.now();
  notifier_.gather();
  if (!is_last) forecaster_.update();
  table_.commit();
  watch_.drop_read_notes();
  notifier_.send_if_due(is_last);
}

void Engine::pack_if_due(bool is_last) {
  const bool has_just_ended = !std::exchange(has_ended_, is_last) && is_last;
  if (!table_.keeper.is_packing_due(is_last)) return has_just_ended ? table_.keeper.compact_copy() : void();
  table_.commit();  // The store must know of each job that is packed.
  Strings live_slots;
  for (const SlotId id : slots_.live()) live_slots.push_back(slots_.row(id).token);
  table_.keeper.pack(
      live_slots, [this](int batch) { return pools_.is_at_rest(batch); }, is_last);
  pools_.remove_finished();
  if (is_last || !table_.ports.is_lasting) table_.commit();
  if (is_last) table_.ports.store.come_to_rest();
}

void Engine::give_up(const std::string& why) {
  table_.events.notice("daemon", "The daemon has stopped: " + why, "daemon_stopped");
  commit(true);
}

void Engine::catch_up() {
  reachability_.follow();
  watch_.read_notes();
  follow_cuts();
  // With nothing left to run, no slot is needed to tell how it ended.
  if (table_.state.counts()[index_of(JobState::completed)] == table_.graph.size()) record(checked(Standing::completed));
  forecaster_.update();
  table_.commit();
  watch_.drop_read_notes();
  pack_if_due(recorded_ == Standing::completed);
}

bool Engine::has_more() const { return has_acted_ && is_plan_due(); }

// Parallel file systems send no word of changes, so the inbox has to be listed; less often after a quiet spell.
Time Engine::rest() const {
  const Time quiet = table_.ports.now() - planned_at_;
  return has_more() ? 0 : std::clamp<Time>(std::max(commit_delay() / 30, quiet / 20), kSecond / 5, kSecond);
}

// With no job running and no slot queued.
Standing Engine::standing_when_idle() const {
  const auto& state = table_.state;
  if (state.has_ready()) return impasse_ || waits_.is_out_of_room() ? Standing::held : Standing::running;
  const auto is_in_the_way = [&](const auto& decided) {
    return table_.ports.awaits_release && decided.second == Decision::held && state.unmet(decided.first) == 0;
  };
  if (table_.attempts.breaker.will_probe() || std::ranges::any_of(table_.decisions().all(), is_in_the_way))
    return Standing::running;
  const auto& counts = state.counts();
  return counts[index_of(JobState::held)] > 0                           ? Standing::held
         : counts[index_of(JobState::failed)] > table_.borne_failures() ? Standing::failed
                                                                        : Standing::completed;
}

Standing Engine::checked(Standing standing) {
  if (standing == Standing::running) table_.events.notice("end_check", "", "alarm");
  const bool is_ending = standing == Standing::completed && table_.ports.store.fact("state") != "completed";
  return is_ending && !passes_end_check(table_) ? Standing::held : standing;
}

Standing Engine::conclude() {
  const auto& state = table_.state;
  const auto is_idle = [&] {
    return !table_.has_changed && !table_.has_moved_on && !slots_.has_live() && state.running().empty() &&
           std::ranges::none_of(table_.ports.clusters, &remote::Cluster::is_fetching_logs);
  };
  if (is_idle() && standing_when_idle() != Standing::running) watch_.fetch_last_notes();
  auto standing = is_idle() ? standing_when_idle() : Standing::running;
  if (standing == Standing::running && table_.control().mode != journal::Mode::running && !has_more())
    standing = Standing::stopped;
  if (state.mode == plan::State::Mode::running || !state.has_ready()) {
    const bool is_stuck = standing == Standing::held && impasse_;
    table_.events.notice("budget", !is_stuck ? "" : impasse_ == plan::Wait::budget ? kOutOfBudget : kDeadlock, "alarm");
  }
  table_.events.notice("disk", standing == Standing::held && waits_.is_out_of_room() ? kOutOfRoom : "", "alarm");
  standing = checked(standing);
  if (standing == Standing::completed) table_.skip_waiting_jobs();
  record(standing);
  return standing;
}

void Engine::record(Standing standing) {
  if (std::exchange(recorded_, standing) == standing) return;
  const std::string word(kStandingNames[index_of(standing)]);
  if (table_.ports.store.fact("state") == word) return;
  table_.ports.store.put_fact("state", word);
  const auto left_out = table_.ports.store.fact("left_out");
  if (standing != Standing::running && standing != Standing::stopped)
    table_.events.log("ended", std::nullopt,
                      fmt::format("the campaign {} {}{}", standing == Standing::held ? "is" : "has", word,
                                  left_out.empty() ? "" : ". " + left_out));
}

}  // namespace stint::daemon
