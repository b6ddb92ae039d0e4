#include "engine/daemon/dispatch.hpp"

#include <algorithm>

#include "engine/daemon/orders.hpp"
#include "engine/records/inputs.hpp"
#include "engine/remote/cluster.hpp"
#include "support/names.hpp"

namespace stint::daemon {
namespace {

using Action = plan::Placement::Action;

constexpr std::string_view kWaits[] = {"TOTALJOBS is reached",
                                       "MAXWAITINGJOBS is reached",
                                       "the delay before a retry has not passed",
                                       "Slurm takes no more jobs for now",
                                       "their wall time could take the campaign past CONFIG.BUDGET",
                                       "their platform is unreachable, or slow to answer",
                                       "their wrapper waits for MIN_WRAPPED of them"};

}  // namespace

void Dispatcher::reap() {
  if (books_.world.host.reap_commands()) watch_.poll_soon();
  submitter_.go_on();
}

bool Dispatcher::carry_out(plan::Plan plan) {
  std::erase_if(plan.skips, [&](JobId job) { return !books_.can_reach(job); });
  for (const JobId job : plan.skips) {
    const auto& left_out = books_.campaign.rules.left_out;
    books_.give_verdict(job,
                        {true, !left_out.empty() && left_out[job] ? "it is not in RERUN_JOBLIST"
                                                                  : "a later job of its section has overtaken it"});
  }
  // A verdict changes the state, and so calls for a new plan.
  if (!plan.skips.empty() || !find_inputs(plan) || !write_missing_orders(plan)) return true;
  bool is_done = true;
  bool has_reached_slurm = true;
  for (std::size_t site = 0; site < books_.campaign.sites.size(); ++site) {
    if (!books_.is_up(site)) continue;
    plan::Plan own{
        .placements = site + 1 < books_.campaign.sites.size() ? plan.placements : std::exchange(plan.placements, {}),
        .cancels = plan.cancels};
    std::erase_if(own.cancels,
                  [&](SlotId id) { return !books_.state.slots.contains(id) || slots_.site_of(id) != site; });
    std::erase_if(own.placements,
                  [&](const plan::Placement& placement) { return books_.campaign.site_of(placement.job) != site; });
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
  books_.slots_to_end.clear();
  publish_waits(plan);
  return true;
}

std::optional<records::Order> Dispatcher::order_for(JobId job) {
  std::optional<records::Order> order;
  try {
    order = make_order(books_.campaign, books_.state, books_.ledger, job);
  } catch (const UserError& error) {
    if (books_.state.of(job) <= JobState::queued) books_.give_verdict(job, {.cause = error.what()});
    return std::nullopt;
  }
  order->is_held = books_.decisions.keep_back(job);
  // A transfer of STAGE goes to the login host that works.
  if (const auto far = books_.campaign.site_needed_by(books_.graph.section_of(job));
      order->archive && far != books_.campaign.site_of(job) && books_.is_up(far)) {
    for (auto* address : {&order->archive->from, &order->archive->to}) {
      const auto first = books_.campaign.sites[far].login.hosts.at(0) + ":/";
      if (const auto at = address->find(first); at < address->find('/'))
        address->replace(at, first.size() - 2, books_.world.clusters.at(far - 1)->host());
    }
  }
  if (books_.campaign.workflow.source.revision > 0) order->retired_slots = slots_.retired_tokens();
  return order;
}

bool Dispatcher::write_orders(std::span<const JobId> jobs) {
  while (!jobs.empty()) {
    const auto batch = jobs.first(std::min(jobs.size(), records::kMostOrdersAtOnce));
    std::vector<records::Order> orders;
    orders.reserve(batch.size());
    for (const JobId job : batch) {
      auto order = order_for(job);
      if (!order) break;
      orders.push_back(std::move(*order));
    }
    books_.world.confirm_lease();
    books_.ledger.put_orders(orders);
    for (const JobId job : batch.first(orders.size())) {
      books_.ordered.insert(job);
      books_.ever_ordered.insert(job);
    }
    if (orders.size() < batch.size()) return false;
    jobs = jobs.subspan(batch.size());
  }
  return true;
}

void Dispatcher::renew_running_orders() {
  for (const JobId job : books_.state.running()) {
    if (books_.can_reach(job)) write_orders({&job, 1});
  }
}

// False if a job lacks one of SEAL.INPUTS, which calls for a new plan.
bool Dispatcher::find_inputs(const plan::Plan& plan) {
  std::map<std::size_t, std::pair<std::vector<JobId>, std::vector<records::Needs>>> by_site;
  for (const auto& placement : plan.placements) {
    const JobId job = placement.job;
    if (!books_.campaign.declares(job).inputs || !books_.can_reach(job) ||
        (placement.action != Action::submit && books_.ordered.contains(job)))
      continue;
    auto files = books_.campaign.files(job);
    auto& [jobs, needs] = by_site[books_.campaign.site_of(job)];
    jobs.push_back(job);
    needs.push_back({files.work_dir, std::move(files.rules)});
  }
  bool are_found = true;
  for (const auto& [site, asked] : by_site) {
    const auto missing = records::missing_inputs(books_.host_at(site), asked.second);
    for (std::size_t i = 0; i < missing.size(); ++i) {
      const JobId job = asked.first[i];
      books_.state.lacking_inputs.erase(job);
      if (missing[i].empty()) continue;
      are_found = false;
      books_.has_changed = true;
      books_.ordered.erase(job);
      if (books_.state.is_ready(job)) {
        books_.give_verdict(job,
                            {.cause = missing[i] + ", so it was not submitted. Provide that, and `stint retry` it."});
      } else {
        books_.state.lacking_inputs.insert(job);
      }
    }
  }
  return are_found;
}

bool Dispatcher::write_missing_orders(const plan::Plan& plan) {
  std::vector<JobId> jobs;
  for (const auto& placement : plan.placements) {
    if (!books_.ordered.contains(placement.job) && books_.can_reach(placement.job)) jobs.push_back(placement.job);
  }
  if (!write_orders(jobs)) return false;
  if (books_.campaign.workflow.source.revision == 0) return true;
  // A spare slot could walk on to orders from before a reload.
  for (const JobId job : jobs) {
    if (books_.campaign.lanes().next(job) && !books_.ordered.contains(job + 1))
      books_.ledger.set_orders_held({books_.graph.name(job + 1)}, true);
  }
  return true;
}

// Ids are reused, so only a job that still carries the slot's token is cancelled. A runner that is missed here stops at
// its next heartbeat.
void Dispatcher::end_stopped_slots(std::size_t site) {
  const auto& stopped = books_.slots_to_end;
  slurm::Client slurm(books_.host_at(site));
  Strings ids;
  for (const auto& entry :
       stopped.empty() ? std::vector<slurm::QueueEntry>{} : slurm.queue().value_or(std::vector<slurm::QueueEntry>{})) {
    if (entry.phase == slurm::Phase::running && stopped.contains(std::string(slots_.token_in(entry.name).value_or(""))))
      ids.push_back(entry.id);
  }
  if (ids.empty()) return;
  books_.world.confirm_lease();
  slurm.cancel(ids);
  watch_.poll_soon();
}

// Re-ties come first, since cancelling a slot releases whatever is still tied to it.
bool Dispatcher::retie_and_cancel(std::size_t site, const plan::Plan& plan) {
  slurm::Client slurm(books_.host_at(site));
  auto& updates_not_before = updates_not_before_[site];
  const auto is_retie = [](const plan::Placement& placement) { return placement.action == Action::retie; };
  if (plan.cancels.empty() && std::ranges::none_of(plan.placements, is_retie)) return true;
  const auto put_off = [&] {
    books_.has_changed = true;
    return false;
  };
  // Each of these commands would wait for its time-out, and the other machines with it.
  if (site != kHere && watch_.is_silent(site)) updates_not_before = books_.world.now() + kSecond;
  if (books_.world.now() < updates_not_before) return put_off();
  books_.world.confirm_lease();
  updates_not_before = books_.world.now() + 5 * kSecond;  // Unless all goes well.
  // After a crash, a plan that trusted the old ties could close a circle with the new ones.
  for (const auto& placement : plan.placements) {
    if (is_retie(placement)) slots_.set_after(placement.slot, {plan::Slot::kUnknownTie});
  }
  if (std::ranges::any_of(plan.placements, is_retie)) books_.commit();
  for (const auto& placement : plan.placements) {
    if (!is_retie(placement)) continue;
    const auto& id = slots_.row(placement.slot).scheduler_id;
    auto after = submitter_.ids_of(placement.wanted.after);
    std::ranges::copy(submitter_.last_slot_of(placement.job), std::back_inserter(after));
    if (!slurm.retie(id, after) && !slurm.retie(id, submitter_.ids_of(placement.wanted.after))) {
      // Where a site forbids the update, a new slot takes its place. If Slurm is away, the cancel fails as well.
      books_.state.demands[placement.job].oldest_slot = books_.state.next_slot;
      updates_not_before = 0;
      return put_off();
    }
    slots_.set_after(placement.slot, placement.wanted.after);
    books_.log("retied", placement.job, fmt::format("Slurm job {} will now run it", id));
  }
  Strings ids;
  for (const SlotId id : plan.cancels) {
    if (slurm::is_job_id(slots_.row(id).scheduler_id)) ids.push_back(slots_.row(id).scheduler_id);
  }
  if (!ids.empty() && !slurm.cancel_pending(ids)) return put_off();
  if (!ids.empty())
    books_.log("cancelled_slots", std::nullopt, "cancelled slots that had nothing to take: " + join(ids, " "));
  // One that had just started was spared. It still takes a place, so the plan no longer holds.
  const auto left = ids.empty() ? std::vector<slurm::QueueEntry>{} : slurm.look_up(join(ids, ","));
  if (!left) return put_off();
  updates_not_before = 0;
  bool plan_holds = true;
  for (const SlotId id : plan.cancels) {
    const bool has_started = std::ranges::any_of(*left, [&](const slurm::QueueEntry& entry) {
      return entry.id == slots_.row(id).scheduler_id && entry.phase == slurm::Phase::running;
    });
    if (has_started) slots_.set_started(id);
    if (!has_started) slots_.remove(id);
    plan_holds = plan_holds && !has_started;
  }
  return plan_holds || put_off();
}

void Dispatcher::mark_queued(std::size_t site, const plan::Plan& plan) {
  std::vector<JobId> with_slots;
  std::map<SlotId, std::vector<JobId>> in_packs;
  for (const auto& placement : plan.placements) {
    const auto slot = books_.state.slots.find(placement.slot);
    if (slot == books_.state.slots.end()) continue;
    with_slots.push_back(placement.job);
    slot->second.is_pack() ? in_packs[placement.slot].push_back(placement.job)
                           : slots_.set_expected(placement.slot, {&placement.job, 1});
  }
  for (const auto& [id, jobs] : in_packs) slots_.set_expected(id, jobs);
  std::ranges::sort(with_slots);
  std::vector<JobId> changed;
  std::ranges::set_symmetric_difference(books_.state.queued(), with_slots, std::back_inserter(changed));
  for (const JobId job : changed) {
    if (books_.campaign.site_of(job) != site) continue;
    const bool has_slot = books_.state.of(job) != JobState::queued;
    books_.set(job, has_slot ? JobState::queued : JobState::waiting);
    books_.has_moved_on = books_.has_moved_on || has_slot;  // An edge may wait for just this.
  }
}

void Dispatcher::publish_waits(const plan::Plan& plan) {
  Strings lines;
  for (const auto& [section, wait] : plan.waits) {
    lines.push_back(fmt::format("{} has jobs that are ready, but {}.", books_.campaign.workflow.sections[section].name,
                                kWaits[index_of(wait)]));
  }
  books_.world.store.put_fact("waits", join(lines, "\n"));
}

}  // namespace stint::daemon
