#include "engine/runner/slot/slot_fate.hpp"

#include <map>

#include "engine/journal/why_not.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {

std::optional<journal::Outcome> SlotFate::cause_of_end(bool has_script_ended_well) {
  using std::chrono::milliseconds;
  constexpr milliseconds kLongest = std::chrono::minutes(1);
  // A site's rate limit must not hold the nodes for more than a hundredth of the job's time.
  const auto patience = has_script_ended_well ? std::clamp(milliseconds((machine_.now() - slot_.claim.started) / 100),
                                                           std::min(slurm::usual_patience(), kLongest), kLongest)
                                              : kLongest;
  const auto ask = [&](milliseconds longest) {
    return slurm::Client(machine_.host()).look_up_self(slot_.claim.slurm_id, slot_.slurm_number, longest);
  };
  const bool is_in_slurm = !slot_.claim.slurm_id.empty();
  const Time asked = machine_.now();
  auto own = is_in_slurm ? ask(patience) : std::nullopt;
  // Slurm's TERM may hit the first squeue too.
  if (is_in_slurm && !own && (machine_.is_stopping() || machine_.now() - asked < patience.count())) own = ask(patience);
  if (own && slot_.job_cores > 0)
    billed_ = static_cast<int>((own->billing * slot_.claim.cores + slot_.job_cores - 1) / slot_.job_cores);
  const bool is_ending = own && own->phase != slurm::Phase::running;
  // Slurm writes this line before it signals.
  const auto is_in_log = [&] {
    return is_in_slurm && !own && contains(ledger_.slot_log_tail(slot_.token), " CANCELLED AT ");
  };
  if (!is_ending && !machine_.is_stopping() && !is_in_log()) return std::nullopt;
  const auto entry = is_ending ? slurm::QueueEntry{.phase = own->phase, .reason = own->reason}
                               : slurm::QueueEntry{.phase = slurm::Phase::completing};
  return journal::interruption_named(name_of(cause_of(entry, ledger_.slot_log_tail(slot_.token))));
}

void SlotFate::take_name(const std::string& name) {
  using std::chrono::milliseconds;
  if (slot_.claim.slurm_id.empty() || slot_.is_inner()) return;
  const auto patience =
      std::max(slurm::usual_patience(), milliseconds(std::min<Time>(slot_.seconds * 10, 30 * kSecond)));
  slurm::Client(machine_.host()).rename(slot_.claim.slurm_id, name, patience);
}

void SlotFate::cancel_slots_behind(const std::string& job) {
  if (slot_.claim.slurm_id.empty()) return;
  const auto record = ledger_.recall(job);
  const auto wait = record.order ? why_not(record, journal::retry_state(record, record.order->budget)) : std::nullopt;
  if (wait != journal::Wait::out_of_retries && wait != journal::Wait::question) return;
  slurm::Client client(machine_.host());
  const auto queue = client.ties();
  const auto token_of = [](const slurm::QueueEntry& entry) { return entry.name.substr(entry.name.rfind('.') + 1); };
  const auto lane_of = [](const slurm::QueueEntry& entry) { return entry.name.substr(0, entry.name.rfind('.')); };
  std::multimap<std::string, const slurm::QueueEntry*> behind;  // By the id that they wait for.
  for (const auto& entry : queue) {
    if (entry.phase != slurm::Phase::pending ||
        journal::campaign_of_token(token_of(entry)) != journal::campaign_of_token(slot_.token))
      continue;
    for (auto& id : words(entry.reason, ":,(+")) {
      if (slurm::is_job_id(id)) behind.emplace(std::move(id), &entry);
    }
  }
  const auto own = std::ranges::find(queue, slot_.claim.slurm_id, &slurm::QueueEntry::id);
  if (own == queue.end()) return;
  std::vector doomed{&*own};
  for (std::size_t next = 0; next < doomed.size(); ++next) {
    // What this slot's pack has finished may be all that another lane needs.
    const bool has_done_nothing = next > 0 || journal::needs_all_ties(slot_.token);
    for (auto [at, end] = behind.equal_range(doomed[next]->id); at != end; ++at) {
      const auto* entry = at->second;
      const bool is_lost =
          lane_of(*entry) == lane_of(*own) || (has_done_nothing && journal::needs_all_ties(token_of(*entry)));
      if (is_lost && std::ranges::count(doomed, entry) == 0) doomed.push_back(entry);
    }
  }
  Strings ids;
  for (auto at = doomed.size(); at-- > 1;) ids.push_back(doomed[at]->id);
  if (!ids.empty()) client.cancel_pending(ids);
}

}  // namespace stint::runner
