#include "engine/daemon/dispatch.hpp"

#include <algorithm>

#include "engine/daemon/orders.hpp"
#include "support/names.hpp"

namespace stint::daemon {
namespace {

using Action = plan::Placement::Action;
using slurm::Answer;

constexpr int kMostUnknownErrors = 8;

constexpr std::string_view kWaits[] = {"TOTALJOBS is reached", "MAXWAITINGJOBS is reached",
                                       "the delay before a retry has not passed", "Slurm takes no more jobs for now",
                                       "their wall time could take the campaign past CONFIG.BUDGET"};

}  // namespace

workflow::Diagnostic refusal(const Campaign& campaign, JobId job, const slurm::SubmitReply& reply) {
  constexpr std::pair<std::string_view, std::string_view> kKeys[] = {
      {"nvalid partition", "PARTITION"}, {"nvalid qos", "QUEUE"}, {"nvalid account", "PROJECT"}, {"Wall", "WALLCLOCK"},
      {"time limit is", "WALLCLOCK"},    {"EXPORT", "EXPORT"}};
  workflow::Diagnostics unused;
  workflow::Scope scope(campaign.workflow, campaign.graph.place(job), unused);
  auto where = scope.section.keys->key_where;
  for (const auto& [words, key] : kKeys) {
    if (const auto* written = contains(reply.message, words) ? scope.setting(key) : nullptr) where = written->where;
  }
  return {workflow::Severity::error, where,
          fmt::format("Slurm refuses {}: \"{}\". {}", scope.section.name, reply.message, reply.remedy)};
}

void Dispatcher::reap() {
  if (local_.reap()) watch_.poll_soon();
}

bool Dispatcher::carry_out(const plan::Plan& plan) {
  for (const JobId job : plan.skips) {
    const auto& left_out = books_.campaign.rules.left_out;
    books_.give_verdict(job,
                        {true, !left_out.empty() && left_out[job] ? "it is not in RERUN_JOBLIST"
                                                                  : "a later job of its section has overtaken it"});
  }
  // A verdict changes the state, and so calls for a new plan.
  if (!plan.skips.empty() || !find_inputs(plan) || !write_orders(plan)) return true;
  if (!retie_and_cancel(plan)) return updates_not_before_ == 0;
  end_stopped_slots();
  submit_all(plan);
  mark_queued(plan);
  publish_waits(plan);
  return true;
}

bool Dispatcher::write_order(JobId job) {
  std::optional<records::Order> order;
  try {
    order = make_order(books_.campaign, books_.state, books_.ledger, job);
  } catch (const UserError& error) {
    if (books_.state.of(job) <= JobState::queued) books_.give_verdict(job, {.cause = error.what()});
    return false;
  }
  order->is_held = books_.decisions.of(job) == Decision::held;
  if (books_.campaign.workflow.source.revision > 0) order->retired_slots = slots_.retired_tokens();
  books_.world.confirm_lease();
  books_.ledger.put_order(*order);
  books_.ordered.insert(job);
  return true;
}

// False if a job lacks one of SEAL.INPUTS, which calls for a new plan.
bool Dispatcher::find_inputs(const plan::Plan& plan) {
  bool are_found = true;
  for (const auto& placement : plan.placements) {
    const JobId job = placement.job;
    if (!books_.campaign.declares(job).inputs || (placement.action != Action::submit && books_.ordered.contains(job)))
      continue;
    const auto files = books_.campaign.files(job);
    const auto missing = records::missing_input(books_.world.host, files.work_dir, files.rules);
    books_.state.lacking_inputs.erase(job);
    if (!missing) continue;
    are_found = false;
    books_.has_changed = true;
    books_.ordered.erase(job);
    if (books_.state.is_ready(job)) {
      books_.give_verdict(job, {.cause = *missing + ", so it was not submitted. Provide that, and `stint retry` it."});
    } else {
      books_.state.lacking_inputs.insert(job);
    }
  }
  return are_found;
}

bool Dispatcher::write_orders(const plan::Plan& plan) {
  std::vector<JobId> written;
  for (const auto& placement : plan.placements) {
    if (books_.ordered.contains(placement.job)) continue;
    if (!write_order(placement.job)) return false;
    if (books_.campaign.workflow.source.revision > 0) written.push_back(placement.job);
  }
  // A spare slot could walk on to orders from before a reload.
  for (const JobId job : written) {
    if (books_.campaign.lanes().next(job) && !books_.ordered.contains(job + 1))
      books_.ledger.set_order_held(books_.graph.name(job + 1), true);
  }
  return true;
}

// Ids are reused, so only a job that still carries the slot's token is cancelled. A runner that is missed here stops at
// its next heartbeat.
void Dispatcher::end_stopped_slots() {
  const auto stopped = std::exchange(books_.slots_to_end, {});
  Strings ids;
  for (const auto& entry :
       stopped.empty() ? std::vector<slurm::QueueEntry>{} : slurm_.queue().value_or(std::vector<slurm::QueueEntry>{})) {
    if (entry.phase == slurm::Phase::running && stopped.contains(slots_.token_in(entry.name).value_or("")))
      ids.push_back(entry.id);
  }
  if (ids.empty()) return;
  books_.world.confirm_lease();
  slurm_.cancel(ids);
  watch_.poll_soon();
}

Strings Dispatcher::ids_of(const std::vector<SlotId>& slots) const {
  Strings ids;
  for (const SlotId id : slots) {
    // A slot can have claimed its job before Slurm has named it; its claim then holds the id.
    const auto& slot = books_.state.slots.at(id);
    const auto attempt = slot.job ? books_.last_attempts.find(*slot.job) : books_.last_attempts.end();
    const auto& known = slots_.row(id).scheduler_id;
    ids.push_back(known.empty() && attempt != books_.last_attempts.end() ? attempt->second.claim.slurm_id : known);
  }
  return ids;
}

// A retry would only wait, on its own nodes, for the last attempt's ranks to die.
Strings Dispatcher::last_slot_of(JobId job) const {
  constexpr Time kLongestCleanUp = 600 * kSecond;
  const auto last = books_.last_attempts.find(job);
  if (last == books_.last_attempts.end() || last->second.claim.slurm_id.empty()) return {};
  const auto& ending = last->second.ending;
  return ending && ending->by_runner && books_.world.now() - ending->ended < kLongestCleanUp
             ? Strings{last->second.claim.slurm_id}
             : Strings{};
}

// Re-ties come first, since cancelling a slot releases whatever is still tied to it.
bool Dispatcher::retie_and_cancel(const plan::Plan& plan) {
  const auto is_retie = [](const plan::Placement& placement) { return placement.action == Action::retie; };
  if (plan.cancels.empty() && std::ranges::none_of(plan.placements, is_retie)) return true;
  const auto put_off = [&] {
    books_.has_changed = true;
    return false;
  };
  if (books_.world.now() < updates_not_before_) return put_off();
  books_.world.confirm_lease();
  updates_not_before_ = books_.world.now() + 5 * kSecond;  // Unless all goes well.
  for (const auto& placement : plan.placements) {
    if (!is_retie(placement)) continue;
    const auto& id = slots_.row(placement.slot).scheduler_id;
    auto after = ids_of(placement.wanted.after);
    std::ranges::copy(last_slot_of(placement.job), std::back_inserter(after));
    if (!slurm_.retie(id, after) && !slurm_.retie(id, ids_of(placement.wanted.after))) {
      // Where a site forbids the update, a new slot takes its place. If Slurm is away, the cancel fails as well.
      books_.state.demands[placement.job].oldest_slot = books_.state.next_slot;
      updates_not_before_ = 0;
      return put_off();
    }
    slots_.set_after(placement.slot, placement.wanted.after);
    books_.log("retied", placement.job, fmt::format("Slurm job {} will now run it", id));
  }
  Strings ids;
  for (const SlotId id : plan.cancels) {
    if (is_digits(slots_.row(id).scheduler_id)) ids.push_back(slots_.row(id).scheduler_id);
  }
  if (!ids.empty() && !slurm_.cancel_pending(ids)) return put_off();
  if (!ids.empty())
    books_.log("cancelled_slots", std::nullopt, "cancelled slots that had nothing to take: " + join(ids, " "));
  // One that had just started was spared. It still takes a place, so the plan no longer holds.
  const auto left = ids.empty() ? std::vector<slurm::QueueEntry>{} : slurm_.look_up(join(ids, ","));
  if (!left) return put_off();
  updates_not_before_ = 0;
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

void Dispatcher::submit_all(const plan::Plan& plan) {
  std::vector<const plan::Placement*> placements;
  for (const auto& placement : plan.placements) {
    if (placement.action != Action::submit) continue;
    slots_.add(placement.slot, placement.wanted, books_.state.is_ready(placement.job));
    placements.push_back(&placement);
  }
  if (placements.empty()) return;
  books_.commit();  // A crash from here on leaves tokens to look for.

  std::optional<workflow::Diagnostic> refused;
  std::set<std::size_t> stopped_sections;
  bool is_slurm_away = false;
  for (const auto* placement : placements) {
    const auto section = books_.graph.section_of(placement->job);
    const auto has_id = [&](SlotId id) { return books_.state.slots.contains(id) && !ids_of({id})[0].empty(); };
    const bool is_cut_off = is_slurm_away && books_.campaign.platform_of(placement->job).is_slurm;
    if (refused || is_cut_off || stopped_sections.contains(section) ||
        !std::ranges::all_of(placement->wanted.after, has_id)) {
      if (is_cut_off && stopped_sections.insert(section).second) pause(section, "");
      slots_.remove(placement->slot);
      continue;
    }
    auto reply = submit(*placement);
    if (reply.answer == Answer::refused &&
        books_.give_up_if_grown(placement->job, placement->wanted.seconds, reply.message)) {
      slots_.remove(placement->slot);
      continue;
    }
    // The request has passed Slurm's test once, so an error that we don't know may be a site's filter having a bad day.
    if (reply.answer == Answer::refused && !reply.is_known && ++unknown_errors_ < kMostUnknownErrors)
      reply.answer = Answer::try_later;
    const auto& name = books_.campaign.workflow.sections[section].name;
    if (reply.answer == Answer::accepted) {
      slots_.set_submitted(placement->slot, reply.id);
      books_.log("submitted", placement->job, "submitted as " + reply.id);
      unknown_errors_ = 0;
      pauses_.erase(section);
      books_.notice("sbatch:" + name, "");
      continue;
    }
    if (reply.answer == Answer::refused) refused = refusal(books_.campaign, placement->job, reply);
    if (reply.answer == Answer::unclear) watch_.poll_soon();
    if (reply.answer != Answer::unclear) slots_.remove(placement->slot);
    if (!refused)
      pause(section,
            fmt::format("Slurm did not take a job of {}, so stint waits and tries again: {}", name, reply.message));
    is_slurm_away = reply.answer == Answer::unclear || contains(reply.message, "Unable to contact");
    stopped_sections.insert(section);
  }
  books_.commit();
  if (refused)
    throw UserError("{}: {} Nothing more is submitted; the jobs that are queued go on. After an edit: stint reload",
                    to_string(refused->where), refused->message);
}

slurm::SubmitReply Dispatcher::submit(const plan::Placement& placement) {
  const auto& layout = books_.campaign.layout;
  const auto& row = slots_.row(placement.slot);
  const bool in_slurm = books_.campaign.platform_of(placement.job).is_slurm;
  auto submission = books_.campaign.submission(placement.job);
  submission.name += "." + row.token;
  submission.request.seconds = row.seconds;
  submission.argv = {layout.runner(),
                     in_slurm ? "slot" : "local-slot",
                     layout.root,
                     row.token,
                     row.first_job,
                     std::to_string(row.seconds),
                     std::to_string(books_.world.now())};
  submission.after = ids_of(placement.wanted.after);
  submission.log = layout.slot_log(row.token);
  books_.world.host.make_folder(submission.log.parent_path());
  books_.world.confirm_lease();
  if (!in_slurm) return local_.start(submission);

  // What is only wished for must not keep the job out: the bad node may be the only one.
  auto wished = submission;
  wished.avoid = books_.nodes_to_avoid(placement.job);
  std::ranges::copy(last_slot_of(placement.job), std::back_inserter(wished.after));
  auto reply = slurm_.submit(wished);
  const bool was_rejected = reply.answer == Answer::refused || contains(reply.message, "dependency problem");
  if (!was_rejected || (wished.avoid.empty() && wished.after == submission.after)) return reply;
  return slurm_.submit(submission);
}

void Dispatcher::pause(std::size_t section, const std::string& why) {
  auto& length = pauses_[section];
  length = std::clamp<Time>(length * 2, kSecond, std::max(books_.campaign.config.poll_seconds, 2) * kSecond);
  books_.state.section_paused_until[section] = books_.world.now() + length;
  books_.has_changed = true;
  if (!why.empty()) books_.notice("sbatch:" + books_.campaign.workflow.sections[section].name, why);
}

void Dispatcher::mark_queued(const plan::Plan& plan) {
  std::set<JobId> with_slots;
  for (const auto& placement : plan.placements) {
    if (!books_.state.slots.contains(placement.slot)) continue;
    with_slots.insert(placement.job);
    slots_.set_expected(placement.slot, placement.job);
  }
  for (const JobId job : std::set(books_.state.queued())) {
    if (with_slots.erase(job) == 0) books_.set(job, JobState::waiting);
  }
  // An edge may wait for just this.
  books_.has_changed = books_.has_changed || !with_slots.empty();
  for (const JobId job : with_slots) books_.set(job, JobState::queued);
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
