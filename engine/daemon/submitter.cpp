#include "engine/daemon/submitter.hpp"

#include <algorithm>

namespace stint::daemon {
namespace {

using slurm::Answer;

constexpr int kMostUnknownErrors = 8;

slurm::SubmitReply start_without_scheduler(host::Host& host, const slurm::Submission& submission) {
  host::Command command{.argv = submission.argv, .drop = {"SLURM_"}, .keep = {"SLURM_CONF="}};
  if (!submission.setup.empty()) command.argv = slurm::after_setup(submission.setup, command.argv);
  return {.answer = Answer::accepted, .id = host.start_command(command, submission.log)};
}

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

Strings Submitter::ids_of(const std::vector<SlotId>& slots) const {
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
Strings Submitter::last_slot_of(JobId job) const {
  constexpr Time kLongestCleanUp = 600 * kSecond;
  const auto last = books_.last_attempts.find(job);
  if (last == books_.last_attempts.end() || last->second.claim.slurm_id.empty()) return {};
  const auto& ending = last->second.ending;
  return ending && ending->by_runner && books_.world.now() - ending->ended < kLongestCleanUp
             ? Strings{last->second.claim.slurm_id}
             : Strings{};
}

bool Submitter::has_ties(const plan::Placement& placement) const {
  return std::ranges::all_of(placement.wanted.after,
                             [&](SlotId id) { return books_.state.slots.contains(id) && !ids_of({id})[0].empty(); });
}

bool Submitter::drop_if_hindered(const plan::Placement& placement, Setbacks& setbacks) {
  const auto section = books_.graph.section_of(placement.job);
  const bool is_cut_off = setbacks.is_slurm_away && books_.campaign.platform_of(placement.job).is_slurm;
  if (!setbacks.refused && !is_cut_off && !setbacks.stopped_sections.contains(section) && has_ties(placement))
    return false;
  if (is_cut_off && setbacks.stopped_sections.insert(section).second) pause(section, "");
  slots_.remove(placement.slot);
  return true;
}

void Submitter::submit_all(std::size_t site, const plan::Plan& plan) {
  Placements placements;
  for (const auto& placement : plan.placements) {
    if (placement.action != plan::Placement::Action::submit) continue;
    slots_.add(placement.slot, placement.wanted, books_.state.is_ready(placement.job));
    placements.push_back(&placement);
  }
  if (placements.empty()) return;
  books_.commit();  // A crash from here on leaves tokens to look for.

  // Slots go in batches, since each batch may cost a round trip. One ends where a slot needs an id from it.
  Setbacks setbacks;
  const auto is_in_slurm = [&](const plan::Placement* placement) {
    return books_.campaign.platform_of(placement->job).is_slurm;
  };
  for (auto next = placements.begin(); next != placements.end();) {
    if (drop_if_hindered(**next, setbacks)) {
      ++next;
      continue;
    }
    const auto end = !is_in_slurm(*next)
                         ? next + 1
                         : std::find_if(next + 1, placements.end(), [&](const plan::Placement* placement) {
                             return !is_in_slurm(placement) || !has_ties(*placement) ||
                                    setbacks.stopped_sections.contains(books_.graph.section_of(placement->job));
                           });
    for (auto& reply : submit(site, {next, end})) take_reply(**next++, std::move(reply), setbacks);
  }
  books_.commit();
  if (setbacks.refused)
    throw UserError("{}: {} Nothing more is submitted; the jobs that are queued go on. After an edit: stint reload",
                    to_string(setbacks.refused->where), setbacks.refused->message);
}

void Submitter::take_reply(const plan::Placement& placement, slurm::SubmitReply reply, Setbacks& setbacks) {
  if (reply.answer == Answer::refused &&
      books_.give_up_if_grown(placement.job, placement.wanted.seconds, reply.message))
    return slots_.remove(placement.slot);
  // The request has passed Slurm's test once, so an error that we don't know may be a site's filter having a bad day.
  if (reply.answer == Answer::refused && !reply.is_known && ++unknown_errors_ < kMostUnknownErrors)
    reply.answer = Answer::try_later;
  const auto section = books_.graph.section_of(placement.job);
  const auto& name = books_.campaign.workflow.sections[section].name;
  if (reply.answer == Answer::accepted) {
    slots_.set_submitted(placement.slot, reply.id);
    books_.log("submitted", placement.job, "submitted as " + reply.id);
    unknown_errors_ = 0;
    pauses_.erase(section);
    return books_.notice("sbatch:" + name, "");
  }
  if (reply.answer == Answer::refused) setbacks.refused = refusal(books_.campaign, placement.job, reply);
  if (reply.answer == Answer::unclear) watch_.poll_soon();
  if (reply.answer != Answer::unclear) slots_.remove(placement.slot);
  if (!setbacks.refused)
    pause(section,
          fmt::format("Slurm did not take a job of {}, so stint waits and tries again: {}", name, reply.message));
  setbacks.is_slurm_away = reply.answer == Answer::unclear || contains(reply.message, "Unable to contact");
  setbacks.stopped_sections.insert(section);
}

slurm::Submission Submitter::submission_for(const plan::Placement& placement) const {
  const auto& layout = books_.campaign.sites[books_.campaign.site_of(placement.job)].layout;
  const auto& row = slots_.row(placement.slot);
  auto submission = books_.campaign.submission(placement.job);
  submission.name += "." + row.token;
  submission.request.seconds = row.seconds;
  submission.argv = {layout.runner(),
                     books_.campaign.platform_of(placement.job).is_slurm ? "slot" : "local-slot",
                     layout.root,
                     row.token,
                     row.first_job,
                     std::to_string(row.seconds),
                     std::to_string(books_.world.now())};
  submission.after = ids_of(placement.wanted.after);
  submission.log = layout.slot_log(row.token);
  return submission;
}

// Gives replies for the first of them, at least one.
std::vector<slurm::SubmitReply> Submitter::submit(std::size_t site, const Placements& batch) {
  auto& host = books_.host_at(site);
  std::vector<slurm::Submission> wishes;
  for (const auto* placement : batch) {
    auto& wished = wishes.emplace_back(submission_for(*placement));
    host.make_folder(wished.log.parent_path());
    wished.avoid = books_.nodes_to_avoid(placement->job);
    std::ranges::copy(last_slot_of(placement->job), std::back_inserter(wished.after));
  }
  books_.world.confirm_lease();
  if (!books_.campaign.platform_of(batch[0]->job).is_slurm) return {start_without_scheduler(host, wishes[0])};
  slurm::Client slurm(host);
  auto replies = slurm.submit(wishes);

  // What is only wished for must not keep the job out: the bad node may be the only one.
  auto& last = replies.back();
  if (last.answer != Answer::refused && !contains(last.message, "dependency problem")) return replies;
  const auto& wished = wishes[replies.size() - 1];
  const auto needed = submission_for(*batch[replies.size() - 1]);
  if (!wished.avoid.empty() || wished.after != needed.after) last = slurm.submit(needed);
  return replies;
}

void Submitter::pause(std::size_t section, const std::string& why) {
  auto& length = pauses_[section];
  length = std::clamp<Time>(length * 2, kSecond, std::max(books_.campaign.config.poll_seconds, 2) * kSecond);
  books_.state.section_paused_until[section] = books_.world.now() + length;
  books_.has_changed = true;
  if (!why.empty()) books_.notice("sbatch:" + books_.campaign.workflow.sections[section].name, why);
}

}  // namespace stint::daemon
