#include "engine/daemon/submitter.hpp"

#include <algorithm>

#include "engine/campaign/preflight.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {
namespace {

using slurm::Answer;

constexpr int kMostUnknownErrors = 8;

}  // namespace

Strings Submitter::ids_of(const std::vector<SlotId>& slots) const {
  Strings ids;
  for (const SlotId id : slots) {
    // A slot can have claimed its job before Slurm has named it; its claim then holds the id.
    const auto& slot = table_.conditions.slots.at(id);
    const auto attempt = slot.job ? table_.last_attempts().find(*slot.job) : table_.last_attempts().end();
    const auto& known = slots_.row(id).scheduler_id;
    ids.push_back(known.empty() && attempt != table_.last_attempts().end() ? attempt->second.claim.slurm_id : known);
  }
  return ids;
}

// The Slurm id of the job's last attempt, if that has just ended. A retry depends on it, or it would hold its own nodes
// idle until the old ranks have died.
Strings Submitter::last_slot_of(JobId job) const {
  constexpr Time kLongestCleanUp = 600 * kSecond;
  const auto last = table_.last_attempts().find(job);
  if (last == table_.last_attempts().end() || last->second.claim.slurm_id.empty() || last->second.claim.is_packed)
    return {};
  const auto& ending = last->second.ending;
  return ending && ending->by_runner && table_.ports.now() - ending->ended < kLongestCleanUp
             ? Strings{last->second.claim.slurm_id}
             : Strings{};
}

bool Submitter::has_ties(const plan::Placement& placement) const {
  return std::ranges::all_of(placement.wanted.after, [&](SlotId id) {
    return table_.conditions.slots.contains(id) && !ids_of({id})[0].empty();
  });
}

bool Submitter::drop_if_hindered(const plan::Placement& placement, Setbacks& setbacks) {
  const auto section = table_.graph.section_of(placement.job);
  const bool is_cut_off = setbacks.is_slurm_away && table_.campaign.platform_of(placement.job).is_slurm;
  if (!setbacks.refused && !is_cut_off && !setbacks.stopped_sections.contains(section) && has_ties(placement))
    return false;
  if (is_cut_off && setbacks.stopped_sections.insert(section).second) pause(section);
  slots_.remove(placement.slot);
  return true;
}

std::vector<Submitter::Placements> Submitter::arrays_among(const Placements& placements) {
  const auto& campaign = table_.campaign;
  const auto fewest = static_cast<std::size_t>(std::max(campaign.config.min_array, 2));
  if (campaign.config.min_array == 0 || placements.size() < fewest) return {};
  std::map<std::pair<std::size_t, std::string>, Placements> alike;
  for (const auto* placement : placements) {
    const JobId job = placement->job;
    if (!placement->wanted.after.empty() || placement->wanted.is_pack() || placement->wanted.is_pool ||
        !campaign.platform_of(job).is_slurm || table_.last_attempts().contains(job))
      continue;
    // Slurm has no arrays of heterogeneous jobs.
    if (const auto asked = campaign.submission(job); !is_heterogeneous(asked.request))
      alike[{table_.graph.section_of(job), directives(asked.request) + asked.setup}].push_back(placement);
  }
  std::vector<Placements> arrays;
  for (const auto& [asks, group] : alike) {
    if (group.size() < fewest) continue;
    constexpr std::int64_t kSlurmsDefault = 1001;
    const auto& platform = campaign.platform_of(group[0]->job).name;
    if (!largest_arrays_.contains(platform))
      largest_arrays_[platform] = table_.sites.scheduler_of(group[0]->job)->largest_array().value_or(kSlurmsDefault);
    const auto most = static_cast<std::size_t>(largest_arrays_[platform]);
    for (auto rest = std::span(group); std::min(rest.size(), most) >= 2; rest = rest.subspan(arrays.back().size()))
      arrays.emplace_back(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(std::min(rest.size(), most)));
  }
  return arrays;
}

slurm::Submission Submitter::submission_for_array(std::size_t site, const Placements& array) const {
  const auto& campaign = table_.campaign;
  const JobId first = array[0]->job;
  const auto token = split(slots_.row(array[0]->slot).token, '_')[0];
  auto submission = submission_for(*array[0]);
  submission.name = fmt::format("{}_{}.{}", campaign.workflow.expid,
                                campaign.workflow.sections[table_.graph.section_of(first)].name, token);
  submission.log = campaign.sites[site].layout.slot_log(fmt::format("{}_{}", token, slurm::kTaskMark));
  submission.avoid = table_.attempts.nodes_to_avoid(first);
  for (const auto* placement : array) submission.tasks.push_back(runner_command(*placement));
  return submission;
}

void Submitter::submit_all(std::size_t site, const plan::Plan& plan) {
  Pass pass;
  std::ranges::copy_if(plan.placements, std::back_inserter(pass.all), [](const plan::Placement& placement) {
    return placement.action == plan::Placement::Action::submit;
  });
  if (pass.all.empty()) return;
  for (const auto& placement : pass.all) pass.singles.push_back(&placement);
  const auto add = [&](const plan::Placement* placement, const std::string& token) {
    const bool is_for_ready_job =
        placement->wanted.is_pool ? placement->wanted.after.empty() : table_.state.is_ready(placement->job);
    slots_.add(placement->slot, placement->wanted, is_for_ready_job, token);
  };
  pass.arrays = arrays_among(pass.singles);
  for (const auto& array : pass.arrays) {
    const auto token = slots_.new_token(array[0]->job);
    for (std::size_t task = 0; task < array.size(); ++task) add(array[task], fmt::format("{}_{}", token, task));
  }
  for (const auto* placement : pass.singles) {
    if (!table_.conditions.slots.contains(placement->slot))
      add(placement, slots_.new_token(placement->job, placement->wanted.is_pack() || placement->wanted.is_pool));
    learn_cores(placement->job);
  }
  table_.commit();  // A crash from here on leaves tokens to look for.
  passes_[site] = std::move(pass);
  advance(site);
}

// Slurm tells a job only its CPUs, which may be hardware threads. So pass on each partition's CPUs per core.
void Submitter::learn_cores(JobId job) {
  const auto key = std::pair(table_.campaign.site_of(job), table_.campaign.platform_of(job).cluster);
  if (!table_.campaign.platform_of(job).is_slurm || site_variables_.contains(key)) return;
  auto& store = table_.ports.store;
  const auto fact = fmt::format("cpus_per_core:{}:{}", table_.campaign.sites[key.first].name, key.second);
  if (store.fact(fact).empty()) {
    const auto partitions = table_.sites.scheduler_of(job)->partitions();
    std::string text = partitions.empty() ? "" : " ";
    for (const auto& partition : partitions) {
      if (partition.cpus_per_core > 1) text += fmt::format("{} {} ", partition.name, partition.cpus_per_core);
    }
    store.put_fact(fact, text);
    store.put_fact("unweighted:" + fact, table_.sites.scheduler_of(job)->is_unweighted() ? "yes" : "");
  }
  auto& variables = site_variables_[key];
  if (const auto known = store.fact(fact); !trim(known).empty())
    variables.push_back(fmt::format("STINT_CPUS_PER_CORE={}", trim(known)));
  if (!store.fact("unweighted:" + fact).empty()) variables.emplace_back("STINT_UNWEIGHTED=yes");
}

void Submitter::go_on() {
  for (auto next = passes_.begin(); next != passes_.end();) {
    const auto site = next++->first;
    const auto& cluster = *table_.ports.clusters.at(site - 1);
    if (!cluster.is_busy_with(slurm::kSubmitting)) {
      // The link has dropped before sbatch answered, so a poll must find the slots by their tokens.
      passes_.erase(site);
      watch_.poll_soon();
    } else if (cluster.has_result()) {
      table_.has_changed = true;
      advance(site);
    }
  }
}

void Submitter::advance(std::size_t site) {
  auto& pass = passes_.at(site);
  const Time until = table_.ports.now() + kPatienceWithSlurm;
  while (pass.next_single < pass.singles.size()) {
    const bool takes_array = !pass.arrays.empty() && !pass.setbacks.is_slurm_away;
    pass.is_waiting = !(takes_array ? submit_next_array(site, pass, until) : submit_next_batch(pass, until));
    if (pass.is_waiting) return table_.commit();
    pass.sent.clear();
  }
  const auto refused = std::move(pass.setbacks.refused);
  passes_.erase(site);
  // Otherwise the step's own commit follows at once.
  if (refused || !table_.ports.clusters.empty()) table_.commit();
  if (refused)
    throw UserError("{}: {} Nothing more is submitted; the jobs that are queued go on. After an edit: stint reload",
                    to_string(refused->where), refused->message);
}

bool Submitter::submit_next_array(std::size_t site, Pass& pass, Time until) {
  const auto& array = pass.arrays.front();
  if (!pass.is_waiting) pass.sent.push_back(submission_for_array(site, array));
  const auto replies = submit(array[0]->job, pass, until);
  if (!replies) return false;
  const auto& reply = replies->at(0);
  pass.setbacks.is_slurm_away = reply.has_missed_controller();
  // Under a limit of the site's, Slurm may take some of the jobs of an array that it turns down whole.
  if (reply.answer == Answer::accepted || reply.answer == Answer::unclear) {
    for (std::size_t task = 0; task < array.size(); ++task) {
      auto own = reply;
      own.id += fmt::format("_{}", task);
      if (task == 0 || reply.answer == Answer::accepted) take_reply(*array[task], std::move(own), pass.setbacks);
    }
    std::erase_if(pass.singles,
                  [&](const plan::Placement* placement) { return std::ranges::binary_search(array, placement); });
  }
  pass.arrays.erase(pass.arrays.begin());
  return true;
}

// Slots go in batches, since each batch may cost a round trip. One ends where a slot needs an id from it.
bool Submitter::submit_next_batch(Pass& pass, Time until) {
  const auto left = std::span(pass.singles).subspan(pass.next_single);
  const auto is_in_slurm = [&](const plan::Placement* placement) {
    return table_.campaign.platform_of(placement->job).is_slurm;
  };
  if (!pass.is_waiting && drop_if_hindered(*left[0], pass.setbacks)) {
    ++pass.next_single;
    return true;
  }
  for (const auto* placement : left.first(pass.is_waiting ? 0 : is_in_slurm(left[0]) ? left.size() : 1)) {
    if (is_in_slurm(placement) != is_in_slurm(left[0]) || !has_ties(*placement) ||
        pass.setbacks.stopped_sections.contains(table_.graph.section_of(placement->job)))
      break;
    pass.sent.push_back(wish_for(*placement));
  }
  auto replies = submit(left[0]->job, pass, until);
  if (!replies) return false;
  // If Slurm refuses, try again without the excluded nodes and the tie to the last attempt: the bad node may be the
  // only one.
  if (auto& reply = replies->back(); reply.answer == Answer::refused || reply.has_bad_dependency()) {
    const auto& last = *left[replies->size() - 1];
    const auto& wished = pass.sent[replies->size() - 1];
    if (has_ties(last) && (!wished.avoid.empty() || wished.after.size() > last.wanted.after.size()))
      reply =
          table_.sites.scheduler_of(last.job)->submit(std::array{submission_for(last)}).value_or(Replies{reply}).at(0);
  }
  for (auto& reply : *replies) take_reply(*pass.singles[pass.next_single++], std::move(reply), pass.setbacks);
  return true;
}

// Gives replies up to and including the first that is turned down.
std::optional<Submitter::Replies> Submitter::submit(JobId first, const Pass& pass, Time until) {
  const auto submissions = std::span(pass.sent).first(pass.is_waiting ? 0 : pass.sent.size());
  for (const auto& submission : submissions) table_.sites.host_of(first).make_folder(submission.log.parent_path());
  table_.ports.confirm_lease();
  return table_.sites.scheduler_of(first, until)->submit(submissions);
}

void Submitter::take_reply(const plan::Placement& placement, slurm::SubmitReply reply, Setbacks& setbacks) {
  if (reply.answer == Answer::refused && !placement.wanted.is_pack() && !placement.wanted.is_pool &&
      table_.give_up_if_grown(placement.job, placement.wanted.seconds, reply.message))
    return slots_.remove(placement.slot);
  // The request has passed Slurm's test once, so an error that we don't know may be a site's filter having a bad day.
  if (reply.answer == Answer::refused && !reply.is_known && ++unknown_errors_ < kMostUnknownErrors)
    reply.answer = Answer::try_later;
  const auto section = table_.graph.section_of(placement.job);
  const auto& name = table_.campaign.workflow.sections[section].name;
  if (reply.answer == Answer::accepted) {
    slots_.set_submitted(placement.slot, reply.id);
    if (placement.wanted.is_pool) {
      table_.events.log(
          "submitted", std::nullopt,
          fmt::format("the pool {} is submitted as {}, with {}", table_.campaign.wrapper_of(placement.job)->name,
                      reply.id, count_of(placement.wanted.cores, "core")));
    } else {
      table_.events.log("submitted", placement.job, "submitted as " + reply.id);
    }
    unknown_errors_ = 0;
    pauses_.erase(section);
    return table_.events.notice("sbatch:" + name, "");
  }
  if (placement.wanted.is_pack() || placement.wanted.is_pool) reply.remedy += kSmallerPacks;
  if (reply.answer == Answer::refused) setbacks.refused = refusal(table_.campaign, placement.job, reply);
  if (reply.answer == Answer::unclear) watch_.poll_soon();
  if (reply.answer != Answer::unclear) slots_.remove(placement.slot);
  const auto shares_limit = [&](SlotId id) {
    return slots_.site_of(id) == table_.campaign.site_of(placement.job) &&
           slurm::is_job_id(slots_.row(id).scheduler_id);
  };
  // A slot that has just ended may still count, so a first refusal says little.
  const bool is_stuck =
      reply.is_at_own_limit() && pauses_[section] >= 2 * kSecond && std::ranges::none_of(slots_.live(), shares_limit);
  if (!setbacks.refused) {
    pause(section);
    table_.events.notice("sbatch:" + name,
                         fmt::format("Slurm did not take a job of {}, so stint waits and tries again: {}{}", name,
                                     reply.message, is_stuck ? std::string(". ") + slurm::kNoJobAllowed : ""),
                         is_stuck || reply.needs_person() ? "alarm" : "notice");
  }
  setbacks.is_slurm_away = reply.answer == Answer::unclear || reply.has_missed_controller();
  setbacks.stopped_sections.insert(section);
}

Strings Submitter::runner_command(const plan::Placement& placement) const {
  const auto& layout = table_.campaign.sites[table_.campaign.site_of(placement.job)].layout;
  const auto& row = slots_.row(placement.slot);
  const auto* kind = placement.wanted.is_pool                              ? "pool"
                     : placement.wanted.is_pack()                          ? "pack"
                     : table_.campaign.platform_of(placement.job).is_slurm ? "slot"
                                                                           : "local-slot";
  Strings argv{layout.runner(),
               kind,
               layout.root,
               row.token,
               row.first_job,
               std::to_string(row.seconds),
               std::to_string(table_.ports.now())};
  std::ranges::move(words(row.pack), std::back_inserter(argv));
  return argv;
}

slurm::Submission Submitter::submission_for(const plan::Placement& placement) const {
  const auto& campaign = table_.campaign;
  const auto& wanted = placement.wanted;
  const auto& row = slots_.row(placement.slot);
  auto submission =
      wanted.is_pack() || wanted.is_pool ? campaign.submission_for(wanted) : campaign.submission(placement.job);
  submission.name += "." + row.token;
  submission.request.seconds = row.seconds;
  submission.argv = runner_command(placement);
  submission.after = ids_of(wanted.after);
  if (const auto known = site_variables_.find({campaign.site_of(placement.job), submission.cluster});
      known != site_variables_.end())
    submission.variables = known->second;
  if (const auto* wrapper = campaign.wrapper_of(placement.job);
      (wanted.is_pool || wanted.is_pack()) && wrapper->least_seconds > 0) {
    // The least time that Slurm may grant must cover one job, or the slot would run nothing.
    const auto one_job = wanted.is_pool ? table_.state.pool_work.at(wrapper).job_seconds + workflow::kPoolMargin
                                        : std::max(campaign.budget(placement.job).seconds,
                                                   table_.state.demands.contains(placement.job)
                                                       ? table_.state.demands.at(placement.job).seconds
                                                       : 0);
    submission.request.least_seconds = std::min(std::max(wrapper->least_seconds, one_job), row.seconds);
    submission.variables.push_back(fmt::format("STINT_MAY_GET_LESS_TIME={}", submission.request.least_seconds));
  }
  submission.log = campaign.sites[campaign.site_of(placement.job)].layout.slot_log(row.token);
  return submission;
}

slurm::Submission Submitter::wish_for(const plan::Placement& placement) const {
  auto wish = submission_for(placement);
  wish.avoid = table_.attempts.nodes_to_avoid(placement.job);
  std::ranges::copy(last_slot_of(placement.job), std::back_inserter(wish.after));
  return wish;
}

void Submitter::pause(std::size_t section) {
  auto& length = pauses_[section];
  length = std::clamp<Time>(length * 2, kSecond, std::max(table_.campaign.config.poll_seconds, 2) * kSecond);
  table_.conditions.section_paused_until[section] = table_.ports.now() + length;
  table_.has_changed = true;
}

}  // namespace stint::daemon
