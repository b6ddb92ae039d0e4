#include "engine/runner/pool/task_judge.hpp"

#include "engine/journal/why_not.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {

const journal::Control& TaskJudge::control() {
  if (!control_read_ || std::abs(machine_.now() - *control_read_) > kSecond / 4) {
    control_ = ledger_.control().value_or(journal::Control{.mode = journal::Mode::stopped});
    control_read_ = machine_.now();
  }
  return control_;
}

bool TaskJudge::is_stopped() { return control().mode == journal::Mode::stopped; }

std::int64_t TaskJudge::seconds_left() {
  return (slot_.ends.value_or(slot_.claim.started + slot_.seconds * kSecond) + machine_.time_suspended() -
          machine_.now()) /
         kSecond;
}

// Whether the job's open attempt may still be running. If not, the job counts as ready, and its worker first waits that
// attempt out and ends it.
bool TaskJudge::is_at_work(const journal::JobRecord& record) {
  constexpr Time kTrustedFor = 10 * kSecond;
  const auto& claim = record.last_attempt().claim;
  if (claim.slurm_id == slot_.claim.slurm_id) {
    // The attempt is this pool's own, but its node's runner may have been killed. So trust it only for its wall time.
    const auto seconds = record.claimed_order ? journal::retry_state(record, record.claimed_order->budget).seconds : 0;
    const bool is_in_time = machine_.now() < claim.started + seconds * kSecond + journal::kLongestDying;
    signs.is_own_slot_busy = signs.is_own_slot_busy || is_in_time;
    return is_in_time;
  }
  auto [known, is_new] = other_slots_.try_emplace(claim.slurm_id);
  if (is_new || machine_.now() - known->second.first > kTrustedFor) {
    const auto entries =
        slurm::Client(machine_.host()).look_up(claim.slurm_id).value_or(std::vector<slurm::QueueEntry>{});
    known->second = {machine_.now(), std::ranges::any_of(entries, [&](const slurm::QueueEntry& entry) {
                       return entry.phase == slurm::Phase::running && entry.name.ends_with(claim.slot);
                     })};
  }
  return known->second.second;
}

Task::Standing TaskJudge::standing_of(Task& task) {
  constexpr Time kWorthWaiting = 30 * kSecond;
  if (unsealed_.contains(task.awaited)) return Task::Standing::later;
  task.awaited.clear();
  ledger_.write_in_turn(task.job, {});  // With no turn this allows no write, but enables the fast read of a fresh job.
  auto record = ledger_.read(task.job);
  if (record.seal || (record.order && record.order->pool != pool_)) return Task::Standing::done;
  const auto note = [&](std::string_view why, bool is_excused) {
    signs.why_not = fmt::format("{} {}", task.job, why);
    signs.is_excused = is_excused;
  };
  if (record.has_open_attempt()) {
    note(describe(journal::Wait::running), true);
    if (is_at_work(record)) return Task::Standing::later;
    record.attempts.pop_back();
  }

  const auto retries = journal::retry_state(record, record.order ? record.order->budget : journal::Budget{});
  if (const auto wait = why_not(record, retries, {{control(), slot_.token, seconds_left(), machine_.now()}})) {
    note(describe(*wait), wait != journal::Wait::no_order && wait != journal::Wait::records_lost &&
                              wait != journal::Wait::too_little_time);
    if (wait != journal::Wait::retry_delay) return Task::Standing::out_of_reach;
    signs.has_near_retry = signs.has_near_retry || retries.not_before < machine_.now() + kWorthWaiting;
    return Task::Standing::later;
  }
  for (const auto& parent : record.order->parents) {
    const auto seal = unsealed_.contains(parent) ? std::nullopt : ledger_.seal(parent);
    if (seal && journal::ends_chain_before(*seal, *record.order)) return Task::Standing::out_of_reach;
    if (seal) continue;
    note("waits for " + parent, false);
    unsealed_.insert(task.awaited = parent);
    return Task::Standing::later;
  }
  task.share = record.order->share;
  return Task::Standing::ready;
}

void TaskJudge::judge(Task& task) {
  task.standing = standing_of(task);
  signs.has_unfinished = signs.has_unfinished || task.standing != Task::Standing::done;
  signs.has_waiting_children = signs.has_waiting_children || !task.awaited.empty();
}

}  // namespace stint::runner
