#include "engine/daemon/dispatch.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "engine/campaign/experiment_folder.hpp"
#include "engine/campaign/orders.hpp"
#include "engine/journal/inputs.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {
namespace {

using Action = plan::Placement::Action;

constexpr std::string_view kWaits[] = {"TOTALJOBS is reached",
                                       "MAXWAITINGJOBS is reached",
                                       "the delay before a retry has not passed",
                                       "Slurm takes no more jobs for now",
                                       "their wall time could take the campaign past CONFIG.BUDGET",
                                       "their platform is unreachable, or slow to answer",
                                       "their wrapper waits for MIN_WRAPPED of them",
                                       "they take their turns in a pool"};

}  // namespace

void Dispatcher::reap() {
  if (table_.ports.host.reap_commands()) watch_.poll_soon();
  submitter_.go_on();
}

bool Dispatcher::carry_out(plan::Plan plan) {
  std::erase_if(plan.skips, [&](JobId job) { return !table_.sites.can_reach(job); });
  for (const JobId job : plan.skips) {
    const auto& left_out = table_.campaign.rules.left_out;
    table_.give_verdict(job,
                        {true, !left_out.empty() && left_out[job] ? "it is not in RERUN_JOBLIST"
                                                                  : "a later job of its section has overtaken it"});
  }
  // A verdict changes the state, and so calls for a new plan.
  if (!plan.skips.empty() || !find_inputs(plan) || !write_missing_orders(plan)) return true;
  bool is_done = true;
  bool has_reached_slurm = true;
  for (std::size_t site = 0; site < table_.campaign.sites.size(); ++site) {
    if (!table_.sites.is_up(site)) continue;
    plan::Plan own{
        .placements = site + 1 < table_.campaign.sites.size() ? plan.placements : std::exchange(plan.placements, {}),
        .cancels = plan.cancels};
    std::erase_if(own.cancels,
                  [&](SlotId id) { return !table_.conditions.slots.contains(id) || slots_.site_of(id) != site; });
    std::erase_if(own.placements,
                  [&](const plan::Placement& placement) { return table_.campaign.site_of(placement.job) != site; });
    if (retie_and_cancel(site, own)) {
      end_stopped_slots(site);
      submitter_.submit_all(site, own);
      mark_queued(site, own);
    } else {
      is_done = false;
      if (site != kHere && updates_not_before_[site] != 0 && !watch_.is_silent(site)) watch_.poll_soon();
      has_reached_slurm = has_reached_slurm && updates_not_before_[site] == 0;
    }
  }
  if (!is_done) return has_reached_slurm;
  table_.slots_to_end.clear();
  publish_waits(plan);
  return true;
}

std::optional<journal::Order> Dispatcher::order_for(JobId job) {
  std::optional<journal::Order> order;
  try {
    order = make_order(table_.campaign, table_.state, table_.ledger, job);
  } catch (const UserError& error) {
    if (table_.state.of(job) <= JobState::queued) table_.give_verdict(job, {.cause = error.what()});
    return std::nullopt;
  }
  if (const auto most = table_.campaign.rules.sections[table_.graph.section_of(job)].concurrency)
    std::tie(order->concurrent, order->peers_token) = std::pair(*most, slots_.token_start(job));
  write_additional_files(table_.campaign, *order);
  order->epoch = table_.campaign.workflow.source.revision;
  // A transfer of STAGE goes to the login host that works.
  if (const auto far = table_.campaign.site_needed_by(table_.graph.section_of(job));
      order->archive && far != table_.campaign.site_of(job) && table_.sites.is_up(far)) {
    for (auto* address : {&order->archive->from, &order->archive->to}) {
      const auto first = table_.campaign.sites[far].login.hosts.at(0) + ":/";
      if (const auto at = address->find(first); at < address->find('/'))
        address->replace(at, first.size() - 2, table_.ports.clusters.at(far - 1)->host());
    }
  }
  if (table_.campaign.workflow.source.revision > 0) order->retired_slots = slots_.retired_tokens();
  return order;
}

bool Dispatcher::write_orders(std::span<const JobId> jobs) {
  while (!jobs.empty()) {
    const auto batch = jobs.first(std::min(jobs.size(), journal::kMostOrdersAtOnce));
    std::vector<journal::Order> orders;
    orders.reserve(batch.size());
    for (const JobId job : batch) {
      auto order = order_for(job);
      if (!order) break;
      orders.push_back(std::move(*order));
    }
    const auto count = orders.size();
    table_.put_orders(batch.first(count), std::move(orders));
    if (count < batch.size()) return false;
    jobs = jobs.subspan(batch.size());
  }
  return true;
}

void Dispatcher::renew_running_orders() {
  for (const JobId job : std::set(table_.state.running())) {
    if (table_.sites.can_reach(job) && table_.decisions().of(job) == Decision::none) write_orders({&job, 1});
  }
}

// False if a job lacks one of SEAL.INPUTS, which calls for a new plan.
bool Dispatcher::find_inputs(const plan::Plan& plan) {
  std::map<std::size_t, std::pair<std::vector<JobId>, std::vector<journal::Needs>>> by_site;
  for (const auto& placement : plan.placements) {
    const JobId job = placement.job;
    if (placement.wanted.is_pool || !table_.campaign.declares(job).inputs || !table_.sites.can_reach(job) ||
        (placement.action != Action::submit && table_.is_ordered(job)))
      continue;
    auto files = table_.campaign.files(job);
    auto& [jobs, needs] = by_site[table_.campaign.site_of(job)];
    jobs.push_back(job);
    needs.push_back({files.work_dir, std::move(files.rules)});
  }
  bool are_found = true;
  for (const auto& [site, asked] : by_site) {
    const auto missing = journal::missing_inputs(table_.sites.host_at(site), asked.second);
    for (std::size_t i = 0; i < missing.size(); ++i) {
      const JobId job = asked.first[i];
      table_.conditions.lacking_inputs.erase(job);
      if (missing[i].empty()) continue;
      are_found = false;
      table_.has_changed = true;
      table_.outdate_order(job);
      if (table_.state.is_ready(job)) {
        table_.give_verdict(job,
                            {.cause = missing[i] + ", so it was not submitted. Provide that, and `stint retry` it."});
      } else {
        table_.conditions.lacking_inputs.insert(job);
      }
    }
  }
  return are_found;
}

bool Dispatcher::write_missing_orders(const plan::Plan& plan) {
  std::vector<JobId> jobs;
  for (const auto& placement : plan.placements) {
    if (!placement.wanted.is_pool && !table_.is_ordered(placement.job) && table_.sites.can_reach(placement.job) &&
        table_.decisions().of(placement.job) == Decision::none)
      jobs.push_back(placement.job);
  }
  return write_orders(jobs);
}

// Ids are reused, so only a job that still carries the slot's token is cancelled. A runner that is missed here stops at
// its next heartbeat.
void Dispatcher::end_stopped_slots(std::size_t site) {
  const auto& stopped = table_.slots_to_end;
  if (stopped.empty()) return;
  table_.ports.confirm_lease();
  const auto is_stopped = [&](const std::string& name) {
    return stopped.contains(std::string(slots_.token_in(name).value_or("")));
  };
  for (const auto& cluster : table_.campaign.clusters_at(site)) {
    if (table_.sites.slurm_at(site, cluster)->cancel_running(is_stopped)) watch_.poll_soon();
  }
}

// Re-ties come first, since cancelling a slot releases whatever is still tied to it.
bool Dispatcher::retie_and_cancel(std::size_t site, const plan::Plan& plan) {
  auto& updates_not_before = updates_not_before_[site];
  const auto is_retie = [](const plan::Placement& placement) { return placement.action == Action::retie; };
  if (plan.cancels.empty() && std::ranges::none_of(plan.placements, is_retie)) return true;
  const auto put_off = [&] {
    table_.has_changed = true;
    return false;
  };
  // Each of these commands would wait for its time-out, and the other machines with it.
  if (site != kHere && watch_.is_silent(site)) updates_not_before = table_.ports.now() + kSecond;
  if (table_.ports.now() < updates_not_before) return put_off();
  table_.ports.confirm_lease();
  updates_not_before = table_.ports.now() + 5 * kSecond;  // Unless all goes well.
  // Record the ties as unknown first. After a crash, a plan that trusted the old ones could make a dependency cycle.
  for (const auto& placement : plan.placements) {
    if (is_retie(placement)) slots_.set_after(placement.slot, {plan::Slot::kUnknownTie});
  }
  if (std::ranges::any_of(plan.placements, is_retie)) table_.commit();
  for (const auto& placement : plan.placements) {
    if (!is_retie(placement)) continue;
    const auto& id = slots_.row(placement.slot).scheduler_id;
    const auto scheduler = table_.sites.slurm_at(site, slots_.cluster_of(placement.slot));
    auto after = submitter_.ids_of(placement.wanted.after);
    std::ranges::copy(submitter_.last_slot_of(placement.job), std::back_inserter(after));
    if (!scheduler->retie(id, after) && !scheduler->retie(id, submitter_.ids_of(placement.wanted.after))) {
      // Where a site forbids the update, a new slot takes its place. If Slurm is away, the cancel fails as well.
      table_.conditions.demands[placement.job].oldest_slot = table_.conditions.next_slot;
      updates_not_before = 0;
      return put_off();
    }
    slots_.set_after(placement.slot, placement.wanted.after);
    table_.events.log("retied", placement.job, fmt::format("Slurm job {} will now run it", id));
  }
  std::map<std::string, std::vector<SlotId>> by_cluster;
  for (const SlotId id : plan.cancels) by_cluster[slots_.cluster_of(id)].push_back(id);
  bool plan_holds = true;
  for (const auto& [cluster, cancels] : by_cluster) {
    if (!cancel(*table_.sites.slurm_at(site, cluster), cancels, plan_holds)) return put_off();
  }
  updates_not_before = 0;
  return plan_holds || put_off();
}

// False if Slurm has not answered.
bool Dispatcher::cancel(slurm::Scheduler& scheduler, const std::vector<SlotId>& slots, bool& plan_holds) {
  Strings ids;
  for (const SlotId id : slots) {
    if (slurm::is_job_id(slots_.row(id).scheduler_id)) ids.push_back(slots_.row(id).scheduler_id);
  }
  if (!ids.empty() && !scheduler.cancel_pending(ids)) return false;
  if (!ids.empty())
    table_.events.log("cancelled_slots", std::nullopt, "cancelled slots that had nothing to take: " + join(ids, " "));
  // A slot that had just started was not cancelled. It still counts against limits, so the plan no longer holds.
  const auto left = ids.empty() ? std::vector<slurm::QueueEntry>{} : scheduler.look_up(ids);
  if (!left) return false;
  for (const SlotId id : slots) {
    const bool has_started = std::ranges::any_of(*left, [&](const slurm::QueueEntry& entry) {
      return entry.id == slots_.row(id).scheduler_id && entry.phase == slurm::Phase::running;
    });
    has_started ? slots_.set_started(id) : slots_.remove(id);
    plan_holds = plan_holds && !has_started;
  }
  return true;
}

void Dispatcher::mark_queued(std::size_t site, const plan::Plan& plan) {
  std::vector<JobId> with_slots;
  std::map<SlotId, std::vector<JobId>> in_packs;
  for (const auto& placement : plan.placements) {
    const auto slot = table_.conditions.slots.find(placement.slot);
    if (slot == table_.conditions.slots.end() || slot->second.is_pool) continue;
    with_slots.push_back(placement.job);
    slot->second.is_pack() ? in_packs[placement.slot].push_back(placement.job)
                           : slots_.set_expected(placement.slot, {&placement.job, 1});
  }
  for (const auto& [id, jobs] : in_packs) slots_.set_expected(id, jobs);
  std::ranges::sort(with_slots);
  std::vector<JobId> changed;
  std::ranges::set_symmetric_difference(table_.state.queued(), with_slots, std::back_inserter(changed));
  for (const JobId job : changed) {
    if (table_.campaign.site_of(job) != site) continue;
    const bool has_slot = table_.state.of(job) != JobState::queued;
    table_.set_has_slot(job, has_slot);
    table_.has_moved_on = table_.has_moved_on || has_slot;  // A child may wait only for this job to be queued.
  }
}

void Dispatcher::publish_waits(const plan::Plan& plan) {
  const auto& sections = table_.campaign.workflow.sections;
  std::map<std::string, std::string> texts;
  for (const auto& [section, wait] : plan.waits)
    texts[sections[section].name] =
        fmt::format("{} has jobs that are ready, but {}.", sections[section].name, kWaits[index_of(wait)]);
  auto& store = table_.ports.store;
  if (!published_waits_) published_waits_ = store.facts_starting("wait:");
  for (const auto& [section, text] : *published_waits_)
    store.put_fact("wait:" + section, texts.contains(section) ? text : "");
  for (const auto& [section, text] : texts) store.put_fact("wait:" + section, text);
  published_waits_ = std::move(texts);
}

}  // namespace stint::daemon
