#include "engine/plan/plan.hpp"

#include <algorithm>
#include <memory_resource>

#include "engine/plan/packing.hpp"
#include "engine/plan/pools.hpp"
#include "engine/plan/room.hpp"
#include "engine/plan/turns.hpp"

namespace stint::plan {
namespace {

using Phase = Slot::Phase;
using Action = Placement::Action;

// A job with more unfinished parents waits at the daemon, not in a dependency list.
constexpr std::uint32_t kMostTies = 16;
// So that one pass stays short; the next follows at once.
constexpr int kMostSubmissions = 200;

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
        turns_(graph, rules, state),
        next_slot_(state.next_slot) {}

  Plan make() {
    plan_.placements.reserve(state_.slots.size());
    expected_.reserve(state_.slots.size());
    sort_slots();
    place_ready_in_spare_slots();
    const auto placed_in_old_slots = placed_;
    const bool submits = state_.mode == State::Mode::running;
    if (submits) place_ready_in_new_slots(false);
    if (submits) submit_pools(true);
    look_ahead(placed_in_old_slots, Action::retie);
    // Only now, since a queued slot cannot take its turn behind one that has yet to be submitted.
    if (submits) place_ready_in_new_slots(true);
    if (submits) submit_pools(false);
    if (submits) look_ahead(placed_, Action::submit);
    if (submits && state_.slots.empty() && expected_.empty()) place_last_packs();
    for (const auto& [id, live] : state_.slots) {
      if (live.is_pack() && live.phase == Phase::pending && !filled_packs_.contains(id)) plan_.cancels.push_back(id);
    }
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

  [[nodiscard]] std::int64_t cost(JobId job, const Slot& of) const {
    return rules_.budget_core_ms ? std::max(cost(job, of.seconds), of.cores * of.seconds * kSecond) : 0;
  }

  [[nodiscard]] bool can_afford(JobId job, const Slot& of) const {
    const auto price = cost(job, of);
    return price == 0 || state_.spent_core_ms + reserved_ + price <= *rules_.budget_core_ms;
  }

  void sort_slots() {
    for (const auto& [pool, work] : state_.pool_work) {
      const auto& own = rules_.sections[pool->sections[0]];
      pools_.try_emplace(pool->sections[0], *pool, work,
                         own.limits.total ? own.limits.total : rules_.platforms[own.platform].total, rules_.lookahead);
    }
    for (const auto& [id, live] : state_.slots) {
      if (live.is_pool && live.phase != Phase::ending) {
        keep_or_cancel_pool(id, live);
        continue;
      }
      // Only a pending slot can be taken back, so all others hold their room whatever is decided.
      if (live.phase != Phase::pending) room_.take(graph_.section_of(live.first), live.phase == Phase::unsure);
      if (live.phase == Phase::ending) continue;
      if (live.phase == Phase::unsure) unsure_.insert(id);
      if (live.phase != Phase::pending) reserved_ += cost(live.job.value_or(live.first), live);
      for (const auto& stretch : live.stretches) packs_[lanes_.lane_of(stretch.first)].push_back(id);
      for (const JobId job : live.claimed) {
        if (state_.of(job) == JobState::running) expect(job, id);
      }
      if (!live.job && !live.is_pack()) spares_[lanes_.lane_of(live.first)].push_back(id);
      if (live.job && state_.of(*live.job) == JobState::running) expect(*live.job, id);
    }
    for (const auto& [id, live] : state_.slots) {
      if (live.is_pack() && live.phase == Phase::running && state_.mode != State::Mode::stopped) fill_pack(id, {});
    }
    // Slots that Slurm has not confirmed go last, so that they cannot displace one that surely exists.
    for (auto& [lane, spares] : spares_)
      std::ranges::stable_partition(spares, [&](SlotId id) { return !unsure_.contains(id); });
    // Running jobs count against the budget even where a rebuilt database does not know their slots.
    for (const JobId job : state_.running())
      reserved_ +=
          expected_.contains(job) || !rules_.budget_core_ms || is_pooled(job) ? 0 : cost(job, demand(job).seconds);
  }

  void keep_or_cancel_pool(SlotId id, const Slot& live) {
    const auto section = graph_.section_of(live.first);
    const auto pool = pools_.find(section);
    const bool is_kept = pool != pools_.end() && state_.mode != State::Mode::stopped &&
                         pool->second.keeps(id, live, state_.mode == State::Mode::running);
    if (!is_kept && live.phase == Phase::pending) return plan_.cancels.push_back(id);
    if (live.phase == Phase::unsure) unsure_.insert(id);
    room_.take(section, live.phase != Phase::running);
    reserved_ += cost(live.first, live);
  }

  void submit_pools(bool only_heads) {
    for (auto& [section, pool] : pools_) {
      for (auto wanted = pool.next();
           wanted && (wanted->after.empty() || (!only_heads && !unsure_.contains(wanted->after[0])));
           wanted = pool.next()) {
        wanted->first = graph_.section_begin(section);
        if (const auto reason = can_afford(wanted->first, *wanted) ? hindrance(section) : Wait::budget) {
          const auto has_slot = [&, first = wanted->first](const auto& live) {
            return live.second.is_pool && live.second.first == first;
          };
          for (const auto own : only_heads&& std::ranges::none_of(state_.slots, has_slot)
                                    ? rules_.sections[section].wrapper->sections
                                    : std::vector<std::size_t>{}) {
            if (!state_.ready(own).empty()) plan_.waits[own] = *reason;
          }
          break;
        }
        room_.take(section, true);
        reserved_ += cost(wanted->first, *wanted);
        pool.keeps(next_slot_, *wanted, false);
        plan_.placements.push_back({Action::submit, wanted->first, next_slot_++, std::move(*wanted)});
      }
    }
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
  [[nodiscard]] bool leads_to(JobId first, JobId job) const {
    for (JobId passed = first; passed < job; ++passed) {
      if (state_.of(passed) == JobState::skipped) return false;
    }
    return first <= job && lanes_.lane_of(first) == lanes_.lane_of(job);
  }

  [[nodiscard]] bool can_reach(const Slot& spare, JobId job) const {
    const auto has_it = [&](const Slot::Stretch& stretch) {
      return job <= stretch.last && leads_to(stretch.first, job);
    };
    return !spare.is_retired &&
           (spare.is_pack() ? std::ranges::any_of(spare.stretches, has_it) : leads_to(spare.first, job));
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

  [[nodiscard]] bool is_pooled(JobId job) const { return rules_.sections[graph_.section_of(job)].is_pooled(); }

  [[nodiscard]] bool is_left_out(JobId job) const { return !rules_.left_out.empty() && rules_.left_out[job]; }
  [[nodiscard]] bool is_to_be_skipped(JobId job) const {
    return is_left_out(job) || (rules_.sections[graph_.section_of(job)].is_skippable && is_overtaken(job));
  }

  // The slots of the job's unfinished parents.
  [[nodiscard]] std::vector<SlotId> ties_of(JobId job) const {
    std::vector<SlotId> ties;
    for (const auto& parent : state_.unmet(job) == 0 ? std::span<const graph::Link>() : graph_.direct_parents(job)) {
      if (const auto found = expected_.find(parent.job); found != expected_.end() && parent.condition == 0)
        ties.push_back(found->second);
    }
    std::ranges::sort(ties);
    ties.erase(std::ranges::unique(ties).begin(), ties.end());
    return ties;
  }

  [[nodiscard]] bool needs_retie(const Slot& spare, const std::vector<SlotId>& ties) const {
    if (spare.phase != Phase::pending) return false;
    // A tie to a slot that has had its turn holds nothing up.
    const auto is_stale = [&](SlotId id) {
      if (id == Slot::kUnknownTie) return true;
      if (std::ranges::binary_search(ties, id)) return false;
      const auto other = state_.slots.find(id);
      if (other == state_.slots.end() || other->second.phase == Phase::ending) return false;
      return other->second.is_pack() || !other->second.job || state_.of(*other->second.job) == JobState::running;
    };
    return !std::ranges::includes(spare.after, ties) || std::ranges::any_of(spare.after, is_stale);
  }

  [[nodiscard]] bool suits(SlotId id, JobId job) const {
    const auto& spare = slot(id);
    const auto needs = demand(job);
    if (!can_reach(spare, job) || spare.seconds < needs.seconds || id < needs.oldest_slot) return false;
    return spare.phase == Phase::pending ? !room_.lack(graph_.section_of(job)) && can_afford(job, spare)
                                         : state_.is_ready(job);
  }

  // Returns the slots that it is to wait for.
  std::vector<SlotId> keep_for(JobId job, SlotId id) {
    const auto& spare = slot(id);
    auto ties = ties_of(job);
    if (spare.phase == Phase::pending) {
      turns_.take(graph_.section_of(job), id, spare, ties);
      room_.take(graph_.section_of(job), true);
      reserved_ += cost(job, spare);
    }
    plan_.placements.push_back(needs_retie(spare, ties) ? Placement{Action::retie, job, id, {.after = ties}}
                                                        : Placement{Action::keep, job, id});
    expect(job, id);
    return ties;
  }

  bool place_in_spare_slot(JobId job) {
    if (state_.mode == State::Mode::stopped || is_pooled(job)) return false;
    if (const auto packs = packs_.find(lanes_.lane_of(job)); packs != packs_.end()) {
      for (const SlotId id : packs->second) {
        if (filled_packs_.contains(id) || !suits(id, job)) continue;
        fill_pack(id, keep_for(job, id));
        return true;
      }
    }
    const auto lane = spares_.find(lanes_.lane_of(job));
    if (lane == spares_.end()) return false;
    const auto found = std::ranges::find_if(lane->second, [&](SlotId id) { return suits(id, job); });
    if (found == lane->second.end()) return false;
    keep_for(job, *found);
    lane->second.erase(found);
    return true;
  }

  // Whether the job could run in a pack that waits for `ties`, after the jobs that are `inside`.
  [[nodiscard]] bool can_follow(JobId job, const std::vector<SlotId>& ties,
                                const std::function<bool(JobId)>& is_inside) const {
    const auto needs = state_.demands.find(job);
    const bool is_kept_out = rules_.sections[graph_.section_of(job)].is_gated && !state_.let_through.contains(job);
    if (expected_.contains(job) || state_.of(job) > JobState::queued || is_left_out(job) || is_kept_out ||
        state_.lacking_inputs.contains(job) || (needs != state_.demands.end() && needs->second.not_before > now_))
      return false;
    const auto comes_first = [&](const graph::Link& parent) {
      if (state_.is_met(parent) || !can_tie(parent.job, {job, parent.condition})) return false;
      const auto placed = expected_.find(parent.job);
      return is_inside(parent.job) || (placed != expected_.end() && std::ranges::binary_search(ties, placed->second));
    };
    return state_.unmet(job) == 0 ||
           std::ranges::count_if(graph_.direct_parents(job), comes_first) == state_.unmet(job);
  }

  // Assigns to a live pack every job that its runner will reach.
  void fill_pack(SlotId id, const std::vector<SlotId>& ties) {
    const auto& live = slot(id);
    filled_packs_.insert(id);
    const auto is_inside = [&](JobId job) { return expected_.contains(job) && expected_.at(job) == id; };
    auto left = live.is_retired ? std::vector<Slot::Stretch>{} : live.stretches;
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (auto& [job, last] : left) {
        for (; job <= last; ++job) {
          if (state_.of(job) != JobState::completed && !expected_.contains(job)) {
            if (demand(job).seconds > live.seconds || !can_follow(job, ties, is_inside)) break;
            plan_.placements.push_back({Action::keep, job, id});
            expect(job, id);
            has_grown = true;
          }
          if (!lanes_.next(job)) last = job;
        }
      }
    }
  }

  std::optional<Wait> hindrance(std::size_t section) {
    if (state_.cut_off_sections.contains(section)) return Wait::unreachable;
    if (turns_.is_unsure(section)) return Wait::slurm_is_busy;
    const auto paused = state_.section_paused_until.find(section);
    if (paused == state_.section_paused_until.end() || paused->second <= now_) return room_.lack(section);
    wake_at(paused->second);
    return Wait::slurm_is_busy;
  }

  // A slot starts to look at the lane's first unfinished job, so that it makes up for what earlier slots leave.
  [[nodiscard]] JobId first_unfinished(JobId job) const {
    while (lanes_.previous(job) && !state_.is_done(job - 1)) --job;
    return job;
  }

  bool wait(JobId job, Wait reason) {
    if (state_.is_ready(job)) plan_.waits.emplace(graph_.section_of(job), reason);
    return false;
  }

  bool submit(JobId job, Slot wanted) {
    const auto section = graph_.section_of(job);
    if (const auto reason = can_afford(job, wanted) ? hindrance(section) : Wait::budget) return wait(job, *reason);
    if (submitted_ >= kMostSubmissions) {
      wake_at(now_);
      return false;
    }
    ++submitted_;
    wanted.first = first_unfinished(job);
    wanted.after = ties_of(job);
    turns_.take(section, next_slot_, {}, wanted.after);
    room_.take(section, true);
    reserved_ += cost(job, wanted);
    plan_.placements.push_back({Action::submit, job, next_slot_, std::move(wanted)});
    expect(job, next_slot_++);
    return true;
  }

  bool submit_pack(const Packing& packing) {
    if (packing.jobs.size() == 1) return submit(packing.jobs[0], {.seconds = demand(packing.jobs[0]).seconds});
    Slot wanted{.seconds = packing.seconds, .cores = packing.cores};
    std::unordered_map<JobId, std::size_t> of_lane;
    for (const JobId job : packing.jobs) {
      const auto [known, is_new] = of_lane.emplace(lanes_.lane_of(job), wanted.stretches.size());
      if (is_new) wanted.stretches.push_back({first_unfinished(job), job});
      wanted.stretches[known->second].last = job;
    }
    if (!submit(packing.jobs[0], std::move(wanted))) return false;
    for (const JobId job : std::span(packing.jobs).subspan(1)) {
      plan_.placements.push_back({Action::keep, job, next_slot_ - 1});
      expect(job, next_slot_ - 1);
      ++submitted_;  // Each job of a pack counts, since each needs an order written.
    }
    return true;
  }

  [[nodiscard]] const workflow::Wrapper* wrapper_of(JobId job) const {
    return rules_.sections[graph_.section_of(job)].wrapper;
  }

  [[nodiscard]] bool is_pack(SlotId id) const {
    const auto is_it = [&](const Placement& placement) { return placement.slot == id && placement.wanted.is_pack(); };
    return id < state_.next_slot ? slot(id).is_pack() : std::ranges::any_of(plan_.placements, is_it);
  }

  // `peers` are the other jobs that are being placed now.
  [[nodiscard]] Packing packing_from(JobId job, const std::set<State::Rank>& peers) const {
    const auto& wrapper = *wrapper_of(job);
    const auto ties = ties_of(job);
    const auto fits = [&](JobId other, const std::function<bool(JobId)>& is_inside) {
      return wrapper_of(other) == &wrapper && can_follow(other, ties, is_inside);
    };
    std::vector<JobId> starters{job};
    for (auto peer = peers.upper_bound(state_.rank(job));
         peer != peers.end() && std::ssize(starters) < wrapper.width.most; ++peer) {
      if (fits(peer->second, [](JobId /*parent*/) { return false; })) starters.push_back(peer->second);
    }
    return pack(graph_, wrapper, starters, {[&](JobId each) { return demand(each).seconds; }, rules_.cores, fits});
  }

  // Whether the wrapper has nothing to come after these jobs.
  [[nodiscard]] bool is_last(const Packing& packing) const {
    const std::set inside(packing.jobs.begin(), packing.jobs.end());
    return std::ranges::none_of(packing.jobs, [&](JobId job) {
      const auto is_later = [&](JobId other) {
        return wrapper_of(other) == wrapper_of(job) && !inside.contains(other);
      };
      return (lanes_.next(job) && is_later(job + 1)) ||
             std::ranges::any_of(graph_.direct_children(job), is_later, &graph::Link::job);
    });
  }

  bool place_in_new_slot(JobId job, const std::set<State::Rank>& peers) {
    using workflow::Wrapper;
    const auto* wrapper = wrapper_of(job);
    const Slot alone{.seconds = demand(job).seconds};
    if (wrapper == nullptr || hindrance(graph_.section_of(job))) return submit(job, alone);
    const bool is_chain = wrapper->type == Wrapper::Type::vertical;
    // Jobs side by side would otherwise all wait for the slowest one's parents.
    if (!is_chain && !std::ranges::all_of(ties_of(job), [&](SlotId id) { return is_pack(id); })) return false;
    const auto packing = packing_from(job, peers);
    if (packing.jobs.empty() || packing.jobs[0] != job) return submit(job, alone);  // It has outgrown every pack.
    const bool may_go_alone =
        state_.is_ready(job) && (wrapper->policy == Wrapper::Policy::flexible ||
                                 (wrapper->policy == Wrapper::Policy::mixed && state_.demands.contains(job)));
    if (packing.is_enough_for(*wrapper) || (is_chain && !lanes_.next(packing.jobs.back()) && is_last(packing)))
      return submit_pack(packing) || (may_go_alone && submit(job, alone));
    if (may_go_alone) return submit(job, alone);
    if (state_.is_ready(job)) short_of_peers_.insert(state_.rank(job));
    return wait(job, Wait::too_few);
  }

  // With nothing else left to run, the last jobs of a wrapper wait for no more.
  void place_last_packs() {
    for (const auto& [depth, job] : short_of_peers_) {
      if (const auto packing = expected_.contains(job) ? Packing{} : packing_from(job, short_of_peers_);
          !packing.jobs.empty() && is_last(packing)) {
        plan_.waits.erase(graph_.section_of(job));
        submit_pack(packing);
      }
    }
  }

  bool is_delayed(JobId job) {
    if (rules_.sections[graph_.section_of(job)].is_gated && !state_.let_through.contains(job)) return true;
    const auto found = state_.demands.find(job);
    if (found == state_.demands.end() || found->second.not_before <= now_) return false;
    plan_.waits.emplace(graph_.section_of(job), Wait::retry_delay);
    wake_at(found->second.not_before);
    return true;
  }

  void place_ready_in_spare_slots() {
    std::pmr::set<State::Rank> heads(&arena_);
    for (const auto& [lane, spares] : spares_) {
      for (const SlotId id : spares) heads.insert(state_.rank(head_from(slot(id).first)));
    }
    for (const auto& [id, live] : state_.slots) {
      for (const auto& stretch : live.stretches) heads.insert(state_.rank(head_from(stretch.first)));
    }
    // A slot whose turn has come may start at any moment, so none is put before it.
    std::vector<JobId> behind_others;
    for (const auto& [depth, job] : heads) {
      if (!state_.is_ready(job) || expected_.contains(job) || is_delayed(job) || is_to_be_skipped(job)) continue;
      if (has_only_slots_in_line(job)) {
        behind_others.push_back(job);
      } else {
        place_in_spare_slot(job);
      }
    }
    for (const JobId job : behind_others) place_in_spare_slot(job);
  }

  [[nodiscard]] bool has_only_slots_in_line(JobId job) const {
    const auto lane = spares_.find(lanes_.lane_of(job));
    return turns_.apply_to(graph_.section_of(job)) && lane != spares_.end() &&
           std::ranges::all_of(lane->second, [&](SlotId id) { return turns_.is_in_line(slot(id)); });
  }

  void place_ready_in_new_slots(bool in_turns) {
    std::set<State::Rank> candidates;
    for (std::size_t section = 0; section < rules_.sections.size(); ++section) {
      if (turns_.apply_to(section) != in_turns) continue;
      const bool may_skip = !rules_.left_out.empty() || rules_.sections[section].is_skippable;
      int wanted = hindrance(section) ? 1
                                      : 1 + (rules_.sections[section].wrapper != nullptr ? workflow::Wrapper::kMostJobs
                                                                                         : kMostSubmissions);
      if (rules_.sections[section].is_pooled()) wanted = 0;
      if (rules_.sections[section].is_pooled() && !rules_.sections[section].is_gated && !state_.ready(section).empty())
        plan_.waits.emplace(section, Wait::in_pool);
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
    for (const auto& [depth, job] : candidates) {
      if (!expected_.contains(job)) place_in_new_slot(job, candidates);
    }
  }

  // Whether a runner can judge the edge from this parent, and Slurm can order the two slots.
  [[nodiscard]] bool can_tie(JobId parent, const graph::Link& child) const {
    const auto& from = rules_.sections[graph_.section_of(parent)];
    const auto& to = rules_.sections[graph_.section_of(child.job)];
    return child.condition == 0 && from.platform == to.platform && !from.is_skippable && to.may_queue_ahead &&
           !to.is_skippable && !to.is_pooled();
  }

  // Places the jobs whose unfinished parents all have slots. Re-ties come before submissions, so a queued slot is
  // reused only behind other queued slots.
  void look_ahead(const std::vector<JobId>& roots, Action action) {
    std::pmr::unordered_map<JobId, std::uint32_t> covered(2 * state_.slots.size(), &arena_);
    std::set<State::Rank> eligible;
    const auto cover_children = [&](JobId job) {
      if (unsure_.contains(expected_.at(job))) return;  // It has no id to tie to.
      for (const auto& child : graph_.direct_children(job)) {
        const auto unmet = state_.unmet(child.job);
        if (unmet <= kMostTies && can_tie(job, child) && ++covered[child.job] == unmet)
          eligible.insert(state_.rank(child.job));
      }
    };
    for (const JobId job : roots) cover_children(job);
    while (!eligible.empty()) {
      const JobId job = eligible.extract(eligible.begin()).value().second;
      if (expected_.contains(job) || state_.of(job) > JobState::queued || is_left_out(job) ||
          slots_ahead_[lanes_.lane_of(job)] >= rules_.lookahead || state_.lacking_inputs.contains(job))
        continue;
      const auto before = placed_.size();
      if (!(action == Action::retie ? place_in_spare_slot(job) : place_in_new_slot(job, eligible))) continue;
      std::pmr::set<JobId> lanes(&arena_);
      for (const JobId placed : std::span(placed_).subspan(before)) {
        if (lanes.insert(lanes_.lane_of(placed)).second) ++slots_ahead_[lanes_.lane_of(placed)];
        cover_children(placed);
      }
    }
  }

  const graph::Graph& graph_;
  const Lanes& lanes_;
  const Rules& rules_;
  const State& state_;
  Time now_;
  Room room_;
  Turns turns_;
  SlotId next_slot_;
  std::int64_t reserved_ = 0;  // What the slots that are kept or made may yet cost.
  int submitted_ = 0;
  Plan plan_;
  std::pmr::monotonic_buffer_resource arena_;
  std::map<JobId, std::vector<SlotId>> packs_;  // By lane, oldest first.
  std::map<std::size_t, PoolPlan> pools_;       // By their first sections.
  std::set<SlotId> filled_packs_;
  std::set<SlotId> unsure_;
  std::set<State::Rank> short_of_peers_;
  std::pmr::unordered_map<JobId, std::pmr::vector<SlotId>> spares_{
      &arena_};  // By lane: slots that have claimed nothing, oldest first.
  std::pmr::unordered_map<JobId, SlotId> expected_{&arena_};
  std::vector<JobId> placed_;
  std::pmr::unordered_map<JobId, int> slots_ahead_{&arena_};
};

}  // namespace

Plan make_plan(const graph::Graph& graph, const Lanes& lanes, const Rules& rules, const State& state, Time now) {
  return Planner(graph, lanes, rules, state, now).make();
}

}  // namespace stint::plan
