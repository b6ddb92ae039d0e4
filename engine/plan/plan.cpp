#include "engine/plan/plan.hpp"

#include <algorithm>
#include <deque>

namespace stint::plan {
namespace {

using Phase = Slot::Phase;
using Action = Placement::Action;

// A job with more unfinished parents waits at the daemon, not in a dependency list.
constexpr std::uint32_t kMostTies = 16;
// So that one pass stays short; the next follows at once.
constexpr int kMostSubmissions = 200;

// The slots that count against limits.
class Room {
 public:
  explicit Room(const Rules& rules)
      : rules_(rules), platforms_(rules.platforms.size()), sections_(rules.sections.size()) {}

  [[nodiscard]] std::optional<Wait> lack(std::size_t section) const {
    const auto& rules = rules_.sections[section];
    const auto of_platform = lack(rules_.platforms[rules.platform], platforms_[rules.platform]);
    return of_platform ? of_platform : lack(rules.limits, sections_[section]);
  }

  void take(std::size_t section, bool is_waiting) {
    for (auto* usage : {&platforms_[rules_.sections[section].platform], &sections_[section]}) {
      ++usage->total;
      usage->waiting += is_waiting ? 1 : 0;
    }
  }

 private:
  struct Usage {
    int total = 0;
    int waiting = 0;
  };

  static std::optional<Wait> lack(const workflow::JobLimits& limits, const Usage& usage) {
    if (limits.total && usage.total >= *limits.total) return Wait::total_jobs;
    if (limits.waiting && usage.waiting >= *limits.waiting) return Wait::waiting_jobs;
    return std::nullopt;
  }

  const Rules& rules_;
  std::vector<Usage> platforms_;
  std::vector<Usage> sections_;
};

// Room goes first to what runs, then to jobs that could run now, and last to the look-ahead. A queued slot that gets
// no job this way is cancelled.
class Planner {
 public:
  Planner(const graph::Graph& graph, const Lanes& lanes, const Rules& rules, const State& state, Time now)
      : graph_(graph),
        lanes_(lanes),
        rules_(rules),
        state_(state),
        now_(now),
        room_(rules),
        next_slot_(state.next_slot) {}

  Plan make() {
    sort_slots();
    place_ready_in_spare_slots();
    const auto placed_in_old_slots = placed_;
    if (state_.mode == State::Mode::running) place_ready_in_new_slots();
    look_ahead(placed_in_old_slots, Action::retie);
    if (state_.mode == State::Mode::running) look_ahead(placed_, Action::submit);
    for (const auto& [lane, spares] : spares_)
      std::ranges::copy_if(spares, std::back_inserter(plan_.cancels),
                           [&](SlotId id) { return slot(id).phase == Phase::pending; });
    std::ranges::sort(plan_.cancels, std::greater{});
    return std::move(plan_);
  }

 private:
  [[nodiscard]] const Slot& slot(SlotId id) const { return state_.slots.at(id); }

  [[nodiscard]] Demand demand(JobId job) const {
    const auto found = state_.demands.find(job);
    auto result = found == state_.demands.end() ? Demand{} : found->second;
    result.seconds = std::max(result.seconds, rules_.seconds(job));
    return result;
  }

  void wake_at(Time time) { plan_.wake = std::min(time, plan_.wake.value_or(time)); }

  // What a slot costs if it runs to its wall time.
  [[nodiscard]] std::int64_t cost(JobId job, std::int64_t seconds) const {
    if (!rules_.budget_core_ms) return 0;
    const auto granted = state_.cores_granted.find(graph_.section_of(job));
    const auto in_use = state_.cores_in_use.find(job);
    return std::max({rules_.cores(job), granted == state_.cores_granted.end() ? 0 : granted->second,
                     in_use == state_.cores_in_use.end() ? 0 : in_use->second}) *
           seconds * kSecond;
  }

  [[nodiscard]] bool can_afford(JobId job, std::int64_t seconds) const {
    const auto price = cost(job, seconds);
    return price == 0 || state_.spent_core_ms + reserved_ + price <= *rules_.budget_core_ms;
  }

  void sort_slots() {
    for (const auto& [id, live] : state_.slots) {
      // Only a pending slot can be taken back, so all others hold their room whatever is decided.
      if (live.phase != Phase::pending) room_.take(graph_.section_of(live.first), live.phase == Phase::unsure);
      if (live.phase == Phase::ending) continue;
      if (live.phase != Phase::pending) reserved_ += cost(live.job.value_or(live.first), live.seconds);
      if (!live.job) spares_[lanes_.lane_of(live.first)].push_back(id);
      if (live.job && state_.of(*live.job) == JobState::running) expect(*live.job, id);
    }
    // One that may not exist must not displace one that does.
    for (auto& [lane, spares] : spares_)
      std::ranges::stable_partition(spares, [&](SlotId id) { return slot(id).phase != Phase::unsure; });
    // A rebuilt database does not know their slots.
    for (const JobId job : state_.running())
      reserved_ += expected_.contains(job) || !rules_.budget_core_ms ? 0 : cost(job, demand(job).seconds);
  }

  void expect(JobId job, SlotId id) {
    // The slot of an attempt that died may linger beside that of the next.
    if (expected_.insert_or_assign(job, id).second) placed_.push_back(job);
  }

  // The first job of the lane that is not done, as the runner of a slot that starts at `job` will find it.
  [[nodiscard]] JobId head_from(JobId job) const {
    while (state_.of(job) == JobState::completed && lanes_.next(job)) ++job;
    return job;
  }

  // A runner stops at the first job without a seal, so it never gets past a skipped one.
  [[nodiscard]] bool can_reach(const Slot& spare, JobId job) const {
    for (JobId passed = spare.first; passed < job; ++passed) {
      if (state_.of(passed) == JobState::skipped) return false;
    }
    return spare.first <= job && !spare.is_retired;
  }

  [[nodiscard]] bool is_overtaken(JobId job) const {
    const auto own = graph_.place(job);
    const bool by_chunk = own.chunk != graph::Place::kNone;
    for (JobId later = job + 1; later < graph_.section_end(own.section); ++later) {
      const auto place = graph_.place(later);
      if (place.date != own.date || (by_chunk && place.member != own.member)) break;
      const bool is_sibling_split = place.chunk == own.chunk && place.member == own.member;
      if (!is_sibling_split &&
          (state_.is_ready(later) || state_.of(later) == JobState::running || state_.of(later) == JobState::completed))
        return true;
    }
    return false;
  }

  [[nodiscard]] bool is_left_out(JobId job) const { return !rules_.left_out.empty() && rules_.left_out[job]; }
  [[nodiscard]] bool is_to_be_skipped(JobId job) const {
    return is_left_out(job) || (rules_.sections[graph_.section_of(job)].is_skippable && is_overtaken(job));
  }

  // The slots of the job's unfinished parents.
  [[nodiscard]] std::vector<SlotId> ties_of(JobId job) const {
    std::vector<SlotId> ties;
    for (const auto& parent : state_.unmet(job) == 0 ? std::span<const graph::Link>() : graph_.parents(job)) {
      if (const auto found = expected_.find(parent.job); found != expected_.end() && parent.condition == 0)
        ties.push_back(found->second);
    }
    std::ranges::sort(ties);
    return ties;
  }

  [[nodiscard]] bool needs_retie(const Slot& spare, const std::vector<SlotId>& ties) const {
    if (spare.phase != Phase::pending) return false;
    // A tie to a slot that has had its turn holds nothing up.
    const auto is_stale = [&](SlotId id) {
      if (id == Slot::kUnknownTie) return true;
      const auto other = state_.slots.find(id);
      if (other == state_.slots.end() || other->second.phase == Phase::ending || std::ranges::binary_search(ties, id))
        return false;
      return !other->second.job || state_.of(*other->second.job) == JobState::running;
    };
    return !std::ranges::includes(spare.after, ties) || std::ranges::any_of(spare.after, is_stale);
  }

  bool place_in_spare_slot(JobId job) {
    const auto lane = spares_.find(lanes_.lane_of(job));
    if (lane == spares_.end() || state_.mode == State::Mode::stopped) return false;
    const auto section = graph_.section_of(job);
    const auto needs = demand(job);
    const auto found = std::ranges::find_if(lane->second, [&](SlotId id) {
      const auto& spare = slot(id);
      const bool suits = can_reach(spare, job) && spare.seconds >= needs.seconds && id >= needs.oldest_slot;
      return suits && (spare.phase == Phase::pending ? !room_.lack(section) && can_afford(job, spare.seconds)
                                                     : state_.is_ready(job));
    });
    if (found == lane->second.end()) return false;
    const SlotId id = *found;
    lane->second.erase(found);
    auto wanted = slot(id);
    const auto ties = ties_of(job);
    const bool retie = needs_retie(wanted, ties);
    if (retie) wanted.after = ties;
    if (wanted.phase == Phase::pending) room_.take(section, true);
    if (wanted.phase == Phase::pending) reserved_ += cost(job, wanted.seconds);
    plan_.placements.push_back({retie ? Action::retie : Action::keep, job, id, std::move(wanted)});
    expect(job, id);
    return true;
  }

  std::optional<Wait> hindrance(std::size_t section) {
    if (state_.cut_off_sections.contains(section)) return Wait::unreachable;
    const auto paused = state_.section_paused_until.find(section);
    if (paused == state_.section_paused_until.end() || paused->second <= now_) return room_.lack(section);
    wake_at(paused->second);
    return Wait::slurm_is_busy;
  }

  bool place_in_new_slot(JobId job) {
    const auto section = graph_.section_of(job);
    const auto seconds = demand(job).seconds;
    if (const auto wait = can_afford(job, seconds) ? hindrance(section) : Wait::budget) {
      if (state_.is_ready(job)) plan_.waits.emplace(section, *wait);
      return false;
    }
    if (next_slot_ - state_.next_slot >= kMostSubmissions) {
      wake_at(now_);
      return false;
    }
    JobId first = job;
    while (lanes_.previous(first) && !state_.is_done(first - 1)) --first;
    room_.take(section, true);
    reserved_ += cost(job, seconds);
    plan_.placements.push_back({Action::submit, job, next_slot_, {first, seconds, ties_of(job)}});
    expect(job, next_slot_++);
    return true;
  }

  bool is_delayed(JobId job) {
    const auto found = state_.demands.find(job);
    if (found == state_.demands.end() || found->second.not_before <= now_) return false;
    plan_.waits.emplace(graph_.section_of(job), Wait::retry_delay);
    wake_at(found->second.not_before);
    return true;
  }

  void place_ready_in_spare_slots() {
    std::set<State::Rank> heads;
    for (const auto& [lane, spares] : spares_) {
      for (const SlotId id : spares) heads.insert(state_.rank(head_from(slot(id).first)));
    }
    for (const auto& [depth, job] : heads) {
      if (state_.is_ready(job) && !is_delayed(job) && !is_to_be_skipped(job)) place_in_spare_slot(job);
    }
  }

  void place_ready_in_new_slots() {
    std::set<State::Rank> candidates;
    for (std::size_t section = 0; section < rules_.sections.size(); ++section) {
      const bool may_skip = !rules_.left_out.empty() || rules_.sections[section].is_skippable;
      int wanted = hindrance(section) ? 1 : kMostSubmissions + 1;
      for (const auto& [depth, job] : state_.ready(section)) {
        if (wanted == 0 && !may_skip) break;
        if (may_skip && is_to_be_skipped(job)) {
          plan_.skips.push_back(job);
        } else if (wanted > 0 && !expected_.contains(job) && !is_delayed(job)) {
          candidates.emplace(depth, job);
          --wanted;
        }
      }
    }
    for (const auto& [depth, job] : candidates) place_in_new_slot(job);
  }

  // Whether a runner can judge the edge from this parent, and Slurm can order the two slots.
  [[nodiscard]] bool can_tie(JobId parent, const graph::Link& child) const {
    const auto& from = rules_.sections[graph_.section_of(parent)];
    const auto& to = rules_.sections[graph_.section_of(child.job)];
    return child.condition == 0 && from.platform == to.platform && !from.is_skippable && to.may_queue_ahead &&
           !to.is_skippable;
  }

  // Places the jobs whose unfinished parents all have slots. Re-ties come before submissions, so a queued slot is
  // reused only behind other queued slots.
  void look_ahead(const std::vector<JobId>& roots, Action action) {
    std::unordered_map<JobId, std::uint32_t> covered;
    std::set<State::Rank> eligible;
    const auto cover_children = [&](JobId job) {
      const auto own = state_.slots.find(expected_.at(job));
      if (own != state_.slots.end() && own->second.phase == Phase::unsure) return;  // It has no id to tie to.
      for (const auto& child : graph_.children(job)) {
        const auto unmet = state_.unmet(child.job);
        if (unmet <= kMostTies && can_tie(job, child) && ++covered[child.job] == unmet)
          eligible.insert(state_.rank(child.job));
      }
    };
    for (const JobId job : roots) cover_children(job);
    while (!eligible.empty()) {
      const JobId job = eligible.extract(eligible.begin()).value().second;
      auto& ahead = slots_ahead_[lanes_.lane_of(job)];
      if (expected_.contains(job) || state_.of(job) > JobState::queued || is_left_out(job) ||
          ahead >= rules_.lookahead || state_.lacking_inputs.contains(job))
        continue;
      if (!(action == Action::retie ? place_in_spare_slot(job) : place_in_new_slot(job))) continue;
      ++ahead;
      cover_children(job);
    }
  }

  const graph::Graph& graph_;
  const Lanes& lanes_;
  const Rules& rules_;
  const State& state_;
  Time now_;
  Room room_;
  SlotId next_slot_;
  std::int64_t reserved_ = 0;  // What the slots that are kept or made may yet cost.
  Plan plan_;
  std::map<JobId, std::deque<SlotId>> spares_;  // By lane: slots that have claimed nothing, oldest first.
  std::unordered_map<JobId, SlotId> expected_;
  std::vector<JobId> placed_;
  std::unordered_map<JobId, int> slots_ahead_;
};

}  // namespace

Plan make_plan(const graph::Graph& graph, const Lanes& lanes, const Rules& rules, const State& state, Time now) {
  return Planner(graph, lanes, rules, state, now).make();
}

}  // namespace stint::plan
