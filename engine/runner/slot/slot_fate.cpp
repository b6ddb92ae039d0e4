#include "engine/runner/slot/slot_fate.hpp"

#include <map>

#include "engine/journal/why_not.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::runner {

namespace {

constexpr std::string_view kEndingMark = " CANCELLED AT ";

std::string token_of(const slurm::QueueEntry& entry) { return entry.name.substr(entry.name.rfind('.') + 1); }
std::string lane_of(const slurm::QueueEntry& entry) { return entry.name.substr(0, entry.name.rfind('.')); }

Strings ties_of(const slurm::QueueEntry& entry) {
  auto ids = words(entry.reason, ":,(+");
  std::erase_if(ids, [](const std::string& id) { return !slurm::is_job_id(id); });
  return ids;
}

// The campaign's pending slots, by the ids that they wait for.
std::multimap<std::string, const slurm::QueueEntry*> slots_behind(const std::vector<slurm::QueueEntry>& queue,
                                                                  const std::string& token) {
  std::multimap<std::string, const slurm::QueueEntry*> behind;
  for (const auto& entry : queue) {
    if (entry.phase != slurm::Phase::pending ||
        journal::campaign_of_token(token_of(entry)) != journal::campaign_of_token(token))
      continue;
    for (auto& id : ties_of(entry)) behind.emplace(std::move(id), &entry);
  }
  return behind;
}

}  // namespace

void SlotFate::share_billing(std::int64_t of_job) {
  if (slot_.job_cores > 0)
    billed_ = static_cast<int>((of_job * slot_.claim.cores + slot_.job_cores - 1) / slot_.job_cores);
}

bool SlotFate::can_go_by_log() const {
  const bool has_one_node = slot_.claim.nodes.find_first_of(",[") == std::string::npos;
  return !slot_.node_log.empty() || (slot_.is_unweighted && has_one_node && !slot_.is_inner());
}

std::optional<journal::Outcome> SlotFate::cause_in_log() {
  share_billing(slot_.job_billing);
  const auto log =
      slot_.node_log.empty() ? ledger_.slot_log_tail(slot_.token) : machine_.host().read_tail(slot_.node_log, 100);
  if (!contains(log, kEndingMark) && !machine_.is_stopping()) return std::nullopt;
  const auto logged =
      journal::interruption_named(name_of(cause_of(slurm::QueueEntry{.phase = slurm::Phase::completing}, log)));
  return slot_.node_log.empty() ? cause_of_end(false).value_or(logged) : logged;
}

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
  if (own) share_billing(own->billing);
  const bool is_ending = own && own->phase != slurm::Phase::running;
  // Slurm writes this line before it signals.
  const auto is_in_log = [&] {
    return is_in_slurm && !own && contains(ledger_.slot_log_tail(slot_.token), kEndingMark);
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
  if (wait == journal::Wait::out_of_retries || wait == journal::Wait::question)
    cancel_behind(journal::needs_all_ties(slot_.token));
}

void SlotFate::cancel_pools_behind() { cancel_behind(false); }

void SlotFate::cancel_behind(bool has_done_nothing) {
  slurm::Client client(machine_.host());
  const auto queue = client.ties();
  const auto behind = slots_behind(queue, slot_.token);
  const auto own = std::ranges::find(queue, slot_.claim.slurm_id, &slurm::QueueEntry::id);
  if (own == queue.end()) return;
  std::vector doomed{&*own};
  for (std::size_t next = 0; next < doomed.size(); ++next) {
    // What this slot's pack has finished may be all that another lane needs.
    const bool is_needed = next > 0 || has_done_nothing;
    for (auto [at, end] = behind.equal_range(doomed[next]->id); at != end; ++at) {
      const auto* entry = at->second;
      const bool is_lost = lane_of(*entry) == lane_of(*own) || (is_needed && journal::needs_all_ties(token_of(*entry)));
      if (is_lost && std::ranges::count(doomed, entry) == 0) doomed.push_back(entry);
    }
  }
  Strings ids;
  for (auto at = doomed.size(); at-- > 1;) ids.push_back(doomed[at]->id);
  if (!ids.empty()) client.cancel_pending(ids);
}

void SlotFate::submit_next_leg(const std::string& job, const std::string& note) {
  constexpr Time kPatienceWithDaemon = 5 * kSecond;
  const auto record = ledger_.recall(job);
  const auto& ending = record.last_attempt().ending;
  if (slot_.claim.slurm_id.empty() || !ending || ending->outcome != journal::Outcome::continued || !record.order ||
      !record.order->may_resubmit)
    return;
  auto& host = machine_.host();
  for (const Time until = machine_.now() + kPatienceWithDaemon; machine_.now() < until && !machine_.is_stopping();
       machine_.sleep(100)) {
    if (!host.stamp_of(ledger_.layout.inbox() / note)) return;
  }
  if (ledger_.control().value_or(journal::Control{}).mode != journal::Mode::running || !ledger_.read(job).is_ordered)
    return;

  slurm::Client client(host);
  const auto queue = client.ties();
  const auto own = std::ranges::find(queue, slot_.claim.slurm_id, &slurm::QueueEntry::id);
  if (own == queue.end()) return;
  const auto token = slot_.token.substr(0, slot_.token.rfind('-') + 1) + host.random_hex(10);
  const auto& layout = ledger_.layout;
  host.make_folder(layout.slot_log(token).parent_path());
  const auto reply =
      client.submit_like(own->id, {.name = lane_of(*own) + "." + token,
                                   .argv = {layout.runner(), "slot", layout.root, token, job,
                                            std::to_string(slot_.seconds), std::to_string(machine_.now())},
                                   .after = {own->id},
                                   .log = layout.slot_log(token)});
  machine_.append(
      layout.log(job, record.last_attempt().number),
      reply.answer == slurm::Answer::accepted
          ? fmt::format("stint: no daemon answers, so this job has submitted the next leg, as {}\n", reply.id)
          : fmt::format("stint: no daemon answers, and Slurm takes no next leg from here: {}\n", reply.message));
  if (reply.answer != slurm::Answer::accepted) return;
  const auto behind = slots_behind(queue, slot_.token);
  for (auto [at, end] = behind.equal_range(own->id); at != end; ++at) {
    auto ties = ties_of(*at->second);
    std::ranges::replace(ties, own->id, reply.id);
    client.retie(at->second->id, ties);
  }
}

}  // namespace stint::runner
