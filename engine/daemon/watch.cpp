#include "engine/daemon/watch.hpp"

#include "base/log_text.hpp"
#include "engine/journal/retry_state.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {
namespace {

using Phase = plan::Slot::Phase;

constexpr int kMostEmptySlots = 3;
constexpr Time kSecondLook = 3 * kSecond;

}  // namespace

void Watch::read_notes() {
  for (const auto& [name, note] : table_.ledger.notes(read_notes_)) {
    read_notes_.insert(name);
    if (note.has_request) has_requests_ = has_new_request_ = true;
    if (const auto job = table_.graph.find(note.job)) table_.refresh(*job);
    if (const auto job = table_.graph.find(note.awaited)) table_.look_into(*job);
    if (!note.notice.empty()) table_.events.say_once(note.notice);
    const auto id = slots_.with_token(note.slot);
    if (id && note.idle_core_ms > 0 && table_.conditions.slots.at(*id).phase != Phase::ending) {
      table_.conditions.spent_core_ms += note.idle_core_ms;
      count_up("idle", note.idle_core_ms);
    }
    if (id && note.has_begun_pool && table_.conditions.slots.at(*id).phase == Phase::pending) slots_.set_started(*id);
    if (id && note.has_ended) end_slot(*id, note.why_empty, note.is_excused);
  }
  pools_.read_if_due();
}

void Watch::fetch_last_notes() {
  for (std::size_t site = 1; site <= table_.ports.clusters.size(); ++site) {
    if (!table_.sites.is_up(site)) continue;
    table_.ports.clusters[site - 1]->look_again();
    read_notes();
  }
}

void Watch::drop_read_notes() {
  for (const auto& name : std::exchange(read_notes_, {})) table_.ledger.remove_note(name);
}

void Watch::end_slot(SlotId id, const std::string& why_empty, bool is_excused) {
  const auto& slot = table_.conditions.slots.at(id);
  if (slot.phase == Phase::ending) return;
  if (slot.is_pool) return end_pool(id, why_empty, is_excused);
  table_.refresh_lanes_of(slot);
  slots_.set_ending(id);
  const auto& row = slots_.row(id);
  if (slot.job) {
    for (const char* count : {"empty:", "excused:"})
      table_.ports.store.put_fact(count + table_.graph.name(*slot.job), "");
    return;
  }
  table_.events.log("empty_slot", slot.first, fmt::format("slot {} ran nothing: {}", row.scheduler_id, why_empty));
  if (!row.is_for_ready_job || row.scheduler_id.empty() || !table_.state.is_ready(slot.first)) return;
  // An empty slot does not count against the job if records have just been restored: its runner may have lacked them.
  if (!std::exchange(table_.keeper.has_restored, false) && !is_excused)
    return count_empty_slot(slot.first, why_empty, row);
  // Whatever kept it from the job, such as a full disk, needs time to pass, and each try takes an allocation.
  const auto doublings = std::min<std::int64_t>(count_up("excused:" + table_.graph.name(slot.first)) - 1, 6);
  auto& demand = table_.conditions.demands[slot.first];
  demand.not_before = std::max(demand.not_before,
                               table_.ports.now() + (table_.campaign.config.heartbeat_seconds * kSecond << doublings));
}

void Watch::end_pool(SlotId id, const std::string& why_empty, bool is_excused) {
  const auto& slot = table_.conditions.slots.at(id);
  pools_.read_all();
  slots_.set_ending(id);
  poll_soon();  // It may have cancelled those behind it.
  const auto* pool = table_.campaign.wrapper_of(slot.first);
  if (slot.is_retired || pool == nullptr) return;
  const auto fact = "empty_pool:" + pool->name;
  const auto all_fact = "empty_pools_of_any_kind:" + pool->name;
  const auto is_at_work = [&](const auto& other) {
    return other.second.is_pool && other.second.first == slot.first && other.second.phase == Phase::running;
  };
  if (slot.job || why_empty.empty()) {
    for (const auto& count : {fact, all_fact}) table_.ports.store.put_fact(count, "");
    return;
  }
  const auto& row = slots_.row(id);
  table_.events.log(
      "empty_slot", std::nullopt,
      fmt::format("the pool {} ran nothing as Slurm job {}: {}", pool->name, row.scheduler_id, why_empty));
  std::vector<JobId> ready;
  for (const auto section : pool->sections) {
    for (const auto& [depth, job] : table_.state.ready(section)) {
      if (table_.is_ordered(job)) ready.push_back(job);
    }
  }
  if (ready.empty() || row.scheduler_id.empty()) return;

  // Back off, since each empty pool costs an allocation, and is replaced at the end of its chain.
  const auto doublings = std::min<std::int64_t>(count_up(all_fact) - 1, 6);
  const Time pause = table_.campaign.config.heartbeat_seconds * kSecond << doublings;
  table_.conditions.section_paused_until[pool->sections[0]] = table_.ports.now() + (doublings > 0 ? pause : 0);
  pools_.forget_lists(pool->name);
  for (const JobId job : ready) table_.look_into(job);
  // A pool that was queued behind another may have ended before these jobs were ready.
  const auto count = row.is_for_ready_job ? count_up(fact) : 0;
  if (count < kMostEmptySlots || is_excused || std::ranges::any_of(table_.conditions.slots, is_at_work) ||
      std::exchange(table_.keeper.has_restored, false))
    return;
  table_.ports.store.put_fact(fact, "");
  const auto log = table_.campaign.sites[table_.campaign.site_of(slot.first)].layout.slot_log(row.token);
  for (const JobId job : ready) {
    if (table_.state.is_ready(job) && table_.sites.can_reach(job))
      table_.give_verdict(
          job,
          {.cause = fmt::format("{} pools in a row ended without starting a job; the last because {}. Its log is {}.",
                                count, why_empty, log.string())});
  }
}

std::int64_t Watch::count_up(const std::string& fact, std::int64_t by) {
  const auto count = parse_integer(table_.ports.store.fact(fact)).value_or(0) + by;
  table_.ports.store.put_fact(fact, std::to_string(count));
  return count;
}

void Watch::count_empty_slot(JobId job, const std::string& why, const store::SlotRow& slot) {
  const auto count = count_up("empty:" + table_.graph.name(job));
  table_.outdate_order(job);  // In case it was the orders that were missing.
  if (count < kMostEmptySlots || !table_.sites.can_reach(job)) return;
  const auto& layout = table_.campaign.sites[table_.campaign.site_of(job)].layout;
  const auto log = layout.slot_log(slot.token);
  const auto tail = readable_tail(table_.sites.slot_log_tail(job, slot.token), 10);
  const auto evidence = tail.empty()
                            ? "It left no log, so check that the compute nodes see " + layout.root.string() + "."
                            : fmt::format("Its log {} ends: {}", log.string(), tail);
  table_.give_verdict(job, {.cause = fmt::format("{} slots in a row ended without starting it; the last because {}. {}",
                                                 count, why, evidence)});
}

void Watch::poll_soon() { next_poll_ = std::min(next_poll_.value_or(0), table_.ports.now() + kSecondLook); }

void Watch::poll_if_due() {
  const auto& clusters = table_.ports.clusters;
  if (next_poll_ && table_.ports.now() < *next_poll_) {
    for (std::size_t site = 1; site <= clusters.size(); ++site) {
      if (clusters[site - 1]->has_result()) poll(site);
    }
    return;
  }
  next_poll_ = table_.ports.now() + table_.campaign.config.poll_seconds * kSecond;
  // After a rebuild, Slurm may hold slots that the database has never heard of.
  if (slots_.has_live() || !table_.state.running().empty() || table_.was_rebuilt || table_.sites.is_any_busy()) {
    bool have_answered = true;
    for (std::size_t site = 0; site < table_.campaign.sites.size(); ++site)
      have_answered = (site == kHere || clusters[site - 1]->is_up()) && poll(site) && have_answered;
    table_.was_rebuilt = table_.was_rebuilt && !have_answered;
  }
  // In case a note was lost.
  has_requests_ = true;
}

std::vector<SlotId> Watch::slots_at(std::size_t site) const {
  std::vector<SlotId> ids;
  for (const auto& [id, slot] : table_.conditions.slots) {
    if (slot.phase != Phase::ending && table_.campaign.site_of(slot.first) == site) ids.push_back(id);
  }
  return ids;
}

std::vector<slurm::Scheduler::Submitted> Watch::missing_from(const Queue& queue,
                                                             const std::vector<SlotId>& asked) const {
  std::vector<slurm::Scheduler::Submitted> missing;
  for (const SlotId id : asked) {
    if (queue.of(id) == nullptr) missing.push_back({slots_.row(id).scheduler_id, slots_.row(id).token});
  }
  return missing;
}

std::optional<Queue> Watch::ask_slurm(std::size_t site, const std::vector<SlotId>& asked) {
  Queue queue(slots_);
  const auto is_in_slurm = [&](SlotId id) { return slurm::is_job_id(slots_.row(id).scheduler_id); };
  if (table_.sites.is_up(site) && !table_.campaign.uses_slurm(site) && std::ranges::none_of(asked, is_in_slurm))
    return queue;
  const auto clusters = table_.campaign.clusters_at(site);
  auto look = table_.sites.slurm_at(site, "", table_.ports.now() + kPatienceWithSlurm)->look(clusters);
  if (look.silence == slurm::Scheduler::Silence::slow) return std::nullopt;
  is_silent_[site] = look.silence.has_value();
  const auto& name = table_.campaign.sites[site].name;
  table_.events.notice("squeue" + name,
                       look.silence ? fmt::format("Slurm does not answer{}{}. Nothing is changed until it does.",
                                                  name.empty() ? "" : " on ", name)
                                    : "");
  if (look.silence) return std::nullopt;
  queue.add(std::move(look.entries));
  for (const auto& cluster : clusters) {
    auto own = asked;
    std::erase_if(own, [&](SlotId id) { return slots_.cluster_of(id) != cluster; });
    queue.add(table_.sites.slurm_at(site, cluster)->find(missing_from(queue, own)));
  }
  return queue;
}

bool Watch::poll(std::size_t site) {
  const auto asked = slots_at(site);
  auto queue = ask_slurm(site, asked);
  if (!table_.sites.is_up(site)) return false;
  const bool has_answered = queue.has_value();
  if (!queue) queue.emplace(slots_);
  const auto can_judge = [&](JobId job) {
    return table_.campaign.site_of(job) == site && (has_answered || !table_.campaign.platform_of(job).is_slurm);
  };
  queue->add(table_.sites.processes_at(site)->find(missing_from(*queue, asked)));
  if (site == kHere)
    pools_.read_all();  // A pool that a rebuilt database does not know may be at work.
                        // A slot may have ended while Slurm was asked.
  if (site != kHere) table_.ports.clusters.at(site - 1)->look_again();
  read_notes();
  for (const SlotId id : asked) {
    const auto& slot = table_.conditions.slots.at(id);
    if (slot.phase != Phase::ending && can_judge(slot.first)) follow(id, *queue);
  }
  for (const JobId job : std::vector(table_.state.running().begin(), table_.state.running().end())) {
    // Following one job can refresh others.
    if (table_.state.of(job) == JobState::running && can_judge(job)) follow_open_attempt(job, *queue);
  }
  if (has_answered) cancel_strays(site, *queue);
  if (has_answered) tell_of_waits();
  (has_answered ? table_.has_moved_on : table_.has_changed) = true;
  return has_answered;
}

void Watch::follow(SlotId id, const Queue& queue) {
  const auto& row = slots_.row(id);
  const auto& slot = table_.conditions.slots.at(id);
  const auto* found = queue.of(id);
  if (found == nullptr) {
    // One look can miss a job that Slurm is about to show.
    if (row.was_missed) return end_slot(id, "the scheduler has no record of it", false);
    slots_.set_missed(id, true);
    return poll_soon();
  }
  const auto& entry = *found;
  slots_.set_missed(id, false);
  // That a slot waits behind others is no news, and would cost two writes for each job.
  const bool is_expected = !slot.after.empty() && slurm::awaits_turn(entry.reason);
  slots_.set_reason(id, entry.phase == slurm::Phase::pending && !is_expected ? entry.reason : "");
  if (row.scheduler_id.empty()) {
    slots_.set_submitted(id, entry.id);
    table_.has_changed = true;
    table_.events.log("adopted", slot.first, fmt::format("found its slot in the queue as Slurm job {}", entry.id));
  }
  if (slurm::has_ended(entry.phase)) return end_slot(id, fmt::format("it ended as {}", name_of(entry.phase)), false);
  if (entry.phase != slurm::Phase::pending && slot.phase == Phase::pending) {
    slots_.set_started(id);
    if (!slot.is_pool) table_.refresh_lanes_of(slot);  // In case its note was lost.
  }
  if (slurm::never_starts(entry.reason) && !slot.is_pack() && !slot.is_pool)
    table_.give_up_if_grown(slot.first, slot.seconds, entry.reason);
}

// Raises one alarm for each section whose slots Slurm will not start, and clears it once that has passed.
void Watch::tell_of_waits() {
  std::map<std::string, std::string> texts;
  for (const auto& [id, slot] : table_.conditions.slots) {
    const auto& reason = slots_.row(id).reason;
    const auto remedy = reason.empty() || slot.phase != Phase::pending ? "" : slurm::remedy_for_wait(reason);
    if (remedy.empty() || table_.state.of(slot.first) == JobState::failed) continue;
    const auto& section = table_.campaign.workflow.sections[table_.graph.section_of(slot.first)].name;
    texts.try_emplace(section,
                      fmt::format("Slurm will not start {}: {}. {}", section, slurm::explain_reason(reason), remedy));
  }
  for (const auto& [section, text] : table_.ports.store.facts_starting("notice:stuck:")) texts.try_emplace(section);
  for (const auto& [section, text] : texts) table_.events.notice("stuck:" + section, text, "alarm");
}

void Watch::follow_open_attempt(JobId job, const Queue& queue) {
  const auto name = table_.graph.name(job);
  const auto* found = queue.with_token(table_.last_attempts().at(job).claim.slot);
  if (found != nullptr && !slurm::has_ended(found->phase) && found->phase != slurm::Phase::pending)
    return table_.ports.store.put_fact("beat:" + name, "");
  const auto attempt = table_.last_attempts().at(job);
  // It may have been claimed after Slurm was asked, when its slot was still pending.
  const bool has_ended = found != nullptr && slurm::has_ended(found->phase);
  if (has_ended || !table_.ledger.read(name).is_open(attempt.number) || heartbeat_has_stopped(name, attempt.number)) {
    const auto outcome = found == nullptr ? journal::Outcome::lost
                                          : journal::interruption_named(name_of(
                                                cause_of(*found, table_.sites.slot_log_tail(job, attempt.claim.slot))));
    table_.append(job, journal::Ended{attempt.number,
                                      {.outcome = outcome, .ended = table_.ports.now(), .detail = describe(outcome)}});
    table_.ports.store.put_fact("beat:" + name, "");
    table_.refresh(job);
  }
}

// The observation is kept in the store, so that separate --once passes can add up to it.
bool Watch::heartbeat_has_stopped(const std::string& job, int attempt) {
  const auto beat = fmt::format("{}/{}", attempt, table_.ledger.last_beat(job, attempt));
  const auto seen = words(table_.ports.store.fact("beat:" + job));
  const auto now = table_.ports.now();
  const auto patience = Time{3} * table_.campaign.config.heartbeat_seconds * kSecond;
  const bool is_same = seen.size() == 2 && seen[0] == beat;
  if (is_same && now - parse_integer(seen[1]).value_or(now) >= patience) return true;
  if (!is_same) table_.ports.store.put_fact("beat:" + job, fmt::format("{} {}", beat, now));
  if (!is_same && seen.empty()) next_poll_ = std::min(next_poll_.value_or(0), now + patience);
  return false;
}

// A slot that was given up as never made, and then turned up. It would do no harm, but would hold a place.
void Watch::cancel_strays(std::size_t site, const Queue& queue) {
  for (const auto& cluster : table_.campaign.clusters_at(site)) {
    const auto ids = queue.strays(cluster);
    if (ids.empty()) continue;
    table_.ports.confirm_lease();
    if (table_.sites.slurm_at(site, cluster)->cancel_pending(ids))
      table_.events.log("cancelled_slots", std::nullopt, "cancelled stray slots " + join(ids, " "));
  }
}

}  // namespace stint::daemon
