#include "engine/daemon/slot_table.hpp"

#include <fmt/ranges.h>

#include "transfer/sha256.hpp"

namespace stint::daemon {

using Phase = plan::Slot::Phase;

SlotTable::SlotTable(JobTable& table, std::string campaign_id) : table_(table), campaign_id_(std::move(campaign_id)) {
  table.attempts.on_claim = [this](const journal::Claim& claim, JobId job) {
    const auto id = with_token(claim.slot);
    if (!id) return;
    // If one sbatch made two Slurm jobs, the one that has claimed is the slot. A tie to the other could make a cycle.
    if (!claim.slurm_id.empty() && !row(*id).scheduler_id.empty())
      set_text(*id, &store::SlotRow::scheduler_id, claim.slurm_id);
    auto& slot = table_.conditions.slots.at(*id);
    slot.job = job;
    if (slot.is_pack()) slot.claimed.insert(job);
    if (slot.phase != Phase::ending) slot.phase = Phase::running;
  };
}

std::string SlotTable::asks_of(const plan::Slot& slot) const {
  const auto& campaign = table_.campaign;
  const auto submission = campaign.submission_for(slot);
  return campaign.platform_of(slot.first).name + "\n" + directives(submission.request) + submission.setup;
}

// False if a reload has taken one of its jobs out of the workflow, or out of the wrapper.
bool SlotTable::load_pack(const std::string& saved, plan::Slot& slot) const {
  const auto fields = words(saved);
  if (fields.size() == 2) {
    const auto* pool = table_.campaign.wrapper_of(slot.first);
    std::tie(slot.is_pool, slot.cores) = std::pair(true, parse_integer(fields[0]).value_or(0));
    return pool != nullptr && pool->is_pool() && pool->name == fields[1] &&
           pool->sections[0] == table_.graph.section_of(slot.first);
  }
  bool is_whole = true;
  for (std::size_t at = 1; at + 1 < fields.size(); at += 2) {
    const auto first = table_.graph.find(fields[at]);
    const auto last = table_.graph.find(fields[at + 1]);
    is_whole = is_whole && first && last && table_.campaign.wrapper_of(*first) != nullptr &&
               !table_.campaign.wrapper_of(*first)->is_pool();
    slot.stretches.push_back({first.value_or(slot.first), last.value_or(slot.first)});
    slot.cores = parse_integer(fields[0]).value_or(0);
  }
  return is_whole;
}

Strings SlotTable::retired_tokens() const {
  Strings tokens;
  for (const auto& [id, slot] : table_.conditions.slots) {
    if (slot.is_retired && (!slot.job || slot.is_pack() || slot.is_pool)) tokens.push_back(row(id).token);
  }
  return tokens;
}

// A stand-in for a slot's job that a reload has removed. It must be on the same platform, since the slot's Slurm id
// would mean another job on another machine.
std::optional<JobId> SlotTable::job_on_platform_of(const store::SlotRow& row) const {
  const auto& campaign = table_.campaign;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const JobId job = table_.graph.section_begin(section);
    if (job < table_.graph.section_end(section) && row.asks.starts_with(campaign.platform_of(job).name + "\n"))
      return job;
  }
  return campaign.sites.size() == 1 ? std::optional<JobId>(0) : std::nullopt;
}

void SlotTable::keep(store::SlotRow row) {
  const auto& kept = rows_.emplace(SlotId{row.id}, std::move(row)).first->second;
  ids_[kept.token] = kept.id;
}

void SlotTable::load() {
  auto& state = table_.conditions;
  state.next_slot = parse_integer(table_.ports.store.fact("next_slot")).value_or(1);
  // A slot that had just ended under the last engine still counts against limits, and has no row.
  const Time counts_until = parse_integer(table_.ports.store.fact("slot_ended")).value_or(0) + kSecond;
  const auto& rules = table_.campaign.rules;
  if (const Time left = counts_until - table_.ports.now(); left > 0 && left <= kSecond) {
    for (std::size_t section = 0; section < rules.sections.size(); ++section) {
      const auto& own = rules.sections[section];
      if (own.limits.total || rules.platforms[own.platform].total) state.section_paused_until[section] = counts_until;
    }
  }
  for (auto& row : table_.ports.store.slots()) {
    const auto first = table_.graph.find(row.first_job);
    const bool was_reloaded = table_.campaign.workflow.source.revision > 0;
    if (!first && !was_reloaded)
      throw store::Damaged("the database knows a job \"{}\" that the campaign lacks.", row.first_job);
    const auto stand_in = first ? first : job_on_platform_of(row);
    if (!stand_in) {
      table_.ports.store.remove_slot(row.id);  // If it is still queued, it is cancelled as a stray.
      continue;
    }
    auto& slot =
        state.slots[row.id] = {*stand_in, row.seconds, {}, row.scheduler_id.empty() ? Phase::unsure : Phase::pending};
    const bool is_whole = load_pack(row.pack, slot) && first;
    slot.is_retired = was_reloaded && (!is_whole || row.asks != asks_of(slot));
    for (const auto& id : words(row.after)) slot.after.push_back(parse_integer(id).value_or(0));
    keep(std::move(row));
  }
}

// Random, so that a rebuilt database cannot repeat the token of a slot that is still queued.
std::string SlotTable::new_token(JobId job, bool is_pack) const {
  return token_start(job) + (is_pack ? "p-" : "") + table_.ports.host.random_hex(10);
}

std::string SlotTable::token_start(JobId job) const {
  const auto section = table_.graph.section_of(job);
  if (!table_.campaign.rules.sections[section].concurrency) return campaign_id_ + "-";
  return fmt::format("{}-{}-", campaign_id_,
                     transfer::sha256_of_text(table_.campaign.workflow.sections[section].name).substr(0, 6));
}

const store::SlotRow& SlotTable::add(SlotId id, const plan::Slot& slot, bool is_for_ready_job,
                                     const std::string& token) {
  auto pack = slot.is_pack() || slot.is_pool ? std::to_string(slot.cores) : "";
  if (slot.is_pool) pack += " " + table_.campaign.wrapper_of(slot.first)->name;
  for (const auto& [first, last] : slot.stretches)
    pack += fmt::format(" {} {}", table_.graph.name(first), table_.graph.name(last));
  table_.conditions.slots[id] = slot;
  table_.conditions.next_slot = std::max(table_.conditions.next_slot, id + 1);
  table_.ports.store.put_fact("next_slot", std::to_string(table_.conditions.next_slot));
  keep({.id = id,
        .token = token,
        .first_job = table_.graph.name(slot.first),
        .seconds = slot.seconds,
        .is_for_ready_job = is_for_ready_job,
        .asks = asks_of(slot),
        .pack = std::move(pack)});
  set_after(id, slot.after);
  return rows_[id];
}

void SlotTable::set_submitted(SlotId id, const std::string& scheduler_id) {
  rows_.at(id).scheduler_id = scheduler_id;
  if (auto& phase = table_.conditions.slots.at(id).phase; phase == Phase::unsure) phase = Phase::pending;
  save(id);
}

void SlotTable::set_after(SlotId id, const std::vector<SlotId>& after) {
  table_.conditions.slots.at(id).after = after;
  rows_.at(id).after = fmt::format("{}", fmt::join(after, " "));
  save(id);
}

void SlotTable::set_expected(SlotId id, std::span<const JobId> jobs) {
  if (auto& known = expected_[id]; !std::ranges::equal(known, jobs)) {
    known.assign(jobs.begin(), jobs.end());
    Strings names;
    for (const JobId job : jobs) names.push_back(table_.graph.name(job));
    set_text(id, &store::SlotRow::job, join(names, " "));
  }
}

void SlotTable::set_missed(SlotId id, bool was_missed) {
  if (std::exchange(rows_.at(id).was_missed, was_missed) != was_missed) save(id);
}

void SlotTable::set_text(SlotId id, std::string store::SlotRow::*field, const std::string& text) {
  auto& known = rows_.at(id).*field;
  if (known == text) return;
  known = text;
  if (!ending_.contains(id)) save(id);
}

void SlotTable::set_ending(SlotId id) {
  auto& slot = table_.conditions.slots.at(id);
  slot.phase = Phase::ending;
  ending_.emplace(id, table_.ports.now() + kSecond);
  table_.ports.store.remove_slot(id);
  table_.ports.store.put_fact("slot_ended", std::to_string(table_.ports.now()));
  const bool is_routine = !slot.is_pack() && !slot.is_pool && slot.job && table_.state.is_done(*slot.job);
  (is_routine ? table_.has_moved_on : table_.has_changed) = true;
}

void SlotTable::remove(SlotId id) {
  const bool was_ending = ending_.erase(id) > 0;
  if (!was_ending) table_.ports.store.remove_slot(id);
  ids_.erase(rows_.at(id).token);
  rows_.erase(id);
  expected_.erase(id);
  table_.conditions.slots.erase(id);
  (was_ending ? table_.has_moved_on : table_.has_changed) = true;
}

void SlotTable::remove_ended() {
  for (const auto& [id, gone_at] : std::map(ending_)) {
    if (gone_at <= table_.ports.now()) remove(id);
  }
}

std::optional<SlotId> SlotTable::with_token(std::string_view token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<SlotId> SlotTable::live() const {
  std::vector<SlotId> ids;
  for (const auto& [id, slot] : table_.conditions.slots) {
    if (!ending_.contains(id)) ids.push_back(id);
  }
  return ids;
}

std::optional<std::string_view> SlotTable::token_in(std::string_view job_name) const {
  const auto token = job_name.substr(job_name.rfind('.') + 1);
  if (!token.starts_with(campaign_id_) || !token.substr(campaign_id_.size()).starts_with('-')) return std::nullopt;
  return token;
}

}  // namespace stint::daemon
