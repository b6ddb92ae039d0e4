#include "engine/daemon/job_table.hpp"

// How the jobs follow an UNTIL that is met, and a member that a QUORUM goes on without.
namespace stint::daemon {

void JobTable::note_causes_of_cuts(JobId job, const journal::JobRecord& record) {
  // A suspended seal's UNTIL still counts, since that seal is likely to be reinstated.
  const auto* seal = record.seal ? &*record.seal : record.is_suspended() ? &record.withdrawal->seal : nullptr;
  const bool has_met = seal != nullptr && !seal->decided.until.empty() && seal->decided.until == campaign.until(job);
  if (has_met != met_until_.contains(job)) {
    has_met ? static_cast<void>(met_until_.insert(job)) : static_cast<void>(met_until_.erase(job));
    const auto fact = "until:" + graph.name(job);
    if (has_met && ports.store.fact(fact).empty()) events.log("until", job, "has met UNTIL, so its chain ends here");
    ports.store.put_fact(fact, has_met ? "met" : "");
    are_cuts_outdated_ = has_changed = true;
  }
  const bool has_failed = state.of(job) == JobState::failed && campaign.has_quorum();
  if (has_failed ? failed_.insert(job).second : failed_.erase(job) > 0) are_cuts_outdated_ = has_changed = true;
}

void JobTable::skip_as_cut(JobId job) {
  // Until the cuts have been worked out again, a skipped job keeps its stored note.
  if (are_cuts_outdated_ && state.of(job) == JobState::skipped) return;
  set(job, JobState::skipped, cuts_.note_for(graph, job),
      cuts_.of(job) == Cuts::Kind::left_out ? journal::Wait::left_out : journal::Wait::not_needed);
}

void JobTable::tell_who_is_left_out() {
  constexpr std::size_t kMostNamed = 20;
  Strings names;
  for (const JobId job : cuts_.borne) {
    const auto member = graph.place(job).member;
    names.push_back(member == graph::Place::kNone
                        ? graph.name(job)
                        : fmt::format("{} (since {})",
                                      campaign.workflow.experiment.members[static_cast<std::size_t>(member)],
                                      graph.name(job)));
  }
  const auto more = names.size() > kMostNamed ? fmt::format(" and {} more", names.size() - kMostNamed) : "";
  names.resize(std::min(names.size(), kMostNamed));
  const auto text = names.empty() ? "" : fmt::format("Left out, as QUORUM allows: {}{}.", join(names, ", "), more);
  if (!text.empty() && ports.store.fact("left_out") != text) events.log("left_out", std::nullopt, text);
  ports.store.put_fact("left_out", text);
}

void JobTable::follow_cuts(const std::function<void(const std::vector<JobId>&)>& before_return) {
  while (std::exchange(are_cuts_outdated_, false)) {
    Cuts next(campaign, met_until_, failed_);
    std::vector<JobId> changed;
    std::vector<JobId> needed;
    for (JobId job = 0; job < graph.size() && !(next.kinds.empty() && cuts_.kinds.empty()); ++job) {
      if (next.of(job) == cuts_.of(job)) continue;
      changed.push_back(job);
      if (next.of(job) == Cuts::Kind::none && state.of(job) == JobState::skipped) needed.push_back(job);
    }
    before_return(needed);
    cuts_ = std::move(next);
    conditions.chain_ends = cuts_.ends;

    std::ranges::sort(changed, {}, [&](JobId job) { return state.rank(job); });
    for (const JobId job : changed) {
      const bool is_cut = cuts_.of(job) != Cuts::Kind::none;
      // The children's orders name their parents and the last chunk, both of which a cut changes.
      for (const auto& child : graph.direct_children(job)) outdate_order(child.job);
      if (state.of(job) == JobState::completed) continue;
      const bool may_have_order = ever_ordered_.contains(job) && sites.can_reach(job);
      if (is_cut && may_have_order) append(job, journal::Blocked{});
      is_cut && !may_have_order && state.of(job) != JobState::running ? skip_as_cut(job) : refresh(job);
    }
    if (!changed.empty()) outdate_archive_orders();
    tell_who_is_left_out();
  }
}

}  // namespace stint::daemon
