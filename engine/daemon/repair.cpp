#include "engine/daemon/repair.hpp"

#include <algorithm>
#include <ranges>

#include "engine/daemon/orders.hpp"
#include "support/names.hpp"

namespace stint::daemon {

bool Repairer::can_reach_all_for(JobId job) const {
  std::vector<JobId> makers{job};
  for (const auto& bad : books_.last_attempts.at(job).ending.value_or(records::Ending{}).bad_inputs) {
    if (const auto maker = books_.graph.find(bad.job)) makers.push_back(*maker);
  }
  return books_.state.cut_off_sections.empty() || !books_.out_of_reach(books_.graph.with_descendants(makers));
}

void Repairer::run() {
  bool is_any_put_off = false;
  for (const JobId job : std::set(books_.awaiting_repair)) {
    if (!books_.awaiting_repair.contains(job) || asked_.contains(job)) continue;
    if (can_reach_all_for(job))
      answer(job);
    else
      is_any_put_off = true;
  }
  // A crash in the middle of a repair is made good above, so only now can the suspended seals be judged.
  for (const auto& [depth, job] : std::set(books_.suspended)) {
    // The failure that a handler ran on may have been mended since, so its edge is never met again.
    const auto is_done = [&](const graph::Link& parent) {
      return books_.state.is_met(parent) || books_.state.is_never_met(parent);
    };
    const bool is_due = books_.state.unmet(job) == 0 || std::ranges::all_of(books_.graph.parents(job), is_done);
    if (is_due && !asked_.contains(job) && books_.can_reach(job) && !is_any_put_off) settle(job);
  }
  redone_.reset();
}

void Repairer::ask(JobId job, const std::string& question) {
  asked_.insert(job);
  books_.set(job, JobState::held, question);
  books_.log("question", job, question);
}

bool Repairer::may_redo(JobId asker, int count, const std::string& why) {
  if (count <= max_redo_) return true;
  ask(asker, fmt::format("{} To agree: stint run {} --max-redo {}", why,
                         shell_quote(books_.campaign.layout.root.string()), count));
  return false;
}

bool Repairer::asks_for_restore(JobId job, const records::BadInput& bad) {
  const auto purges = books_.ledger.purged(bad.job);
  const auto purge = std::ranges::find_if(
      purges, [&](const records::Purged& purged) { return purged.name_of(bad.found.path).has_value(); });
  if (purge == purges.end()) return false;
  const auto run = shell_quote(books_.campaign.layout.root.string());
  ask(job, fmt::format("its input {} is in the archive {}. To go on: stint restore {} {}", bad.found.path, purge->to,
                       run, bad.job));
  return true;
}

void Repairer::answer(JobId job) {
  const auto attempt = books_.last_attempts.at(job);
  for (const auto& bad : attempt.ending.value_or(records::Ending{}).bad_inputs) {
    const auto maker = books_.graph.find(bad.job);
    const auto seal = books_.ledger.seal(bad.job);
    if (maker && !seal) books_.refresh(*maker);
    // A seal that is newer than the complaint has already made the file anew.
    if (!maker || !seal || seal->attempt != bad.attempt) continue;
    // If the user has put a file there since, a runner should look at it.
    if (const auto stamp = books_.host_of(*maker).stamp_of(bad.found.path);
        stamp && bad.found.has_content() &&
        (stamp->inode != bad.found.inode || stamp->modified_ns != bad.found.modified_ns))
      break;
    if (asks_for_restore(job, bad)) return;
    auto descendants = books_.graph.with_descendants({*maker});
    descendants.erase(descendants.begin());
    const bool is_archived = std::ranges::any_of(descendants, [&](JobId later) {
      return books_.campaign.declares(later).archive && books_.state.of(later) == JobState::completed;
    });
    // A file that goes a second time is being moved by something, and would go again.
    const auto earlier = books_.ledger.history(bad.job).withdrawal;
    const bool is_repeat = earlier && earlier->must_rerun;
    const auto consumed = books_.ledger.consumed(bad.job, bad.attempt);
    const auto consumer =
        std::ranges::find_if(consumed, [&](const records::Consumed& each) { return each.lists(bad.found.path); });
    const bool is_consumed = consumer != consumed.end();
    const int jobs = jobs_to_redo(*maker);
    const int count = std::max(jobs, is_archived || is_repeat || is_consumed ? books_.campaign.config.max_redo + 1 : 0);
    const auto why = fmt::format(
        "{} is missing or damaged{}. Put it back and `stint retry`, or have at least {} redone.", bad.found.path,
        is_archived   ? ", and what was made from it has been archived"
        : is_consumed ? ", since " + consumer->by + " has consumed it"
        : is_repeat   ? ", though its job has been redone before"
                      : "",
        count_of(jobs, "finished job"));
    if (!may_redo(job, count, why)) return;
    books_.log("revoked", *maker, fmt::format("runs again, since {} is missing or damaged", bad.found.path));
    revoke(*maker, descendants);
  }
  books_.ledger.mark(books_.graph.name(job), attempt.number, records::Mark::answered);
  books_.refresh(job);
}

// The job, those before it in its lane whose restarts are plainly gone too, and those after it that already wait.
int Repairer::jobs_to_redo(JobId job) {
  const auto& lanes = books_.campaign.lanes();
  const auto is_gone = [&](const records::FileRecord& file) {
    const auto stamp = books_.host_of(job).stamp_of(file.path);
    return file.is_restart && !file.is_state && file.has_content() && (!stamp || stamp->size != file.size);
  };
  int count = 1;
  for (auto earlier = lanes.previous(job); earlier; earlier = lanes.previous(*earlier), ++count) {
    const auto seal = books_.ledger.seal(books_.graph.name(*earlier));
    if (!seal || std::ranges::none_of(seal->snapshot.files, is_gone)) break;
  }
  for (auto later = lanes.next(job); later && books_.revoked.contains(*later); later = lanes.next(*later)) ++count;
  return count;
}

// The job's own seal goes last, so that after a crash the complaint still stands and all of this is done again.
void Repairer::revoke(JobId job, const std::vector<JobId>& descendants) {
  auto& ledger = books_.ledger;
  books_.world.confirm_lease();
  ledger.remove_order(books_.graph.name(job));
  for (const JobId later : descendants) {
    ledger.remove_order(books_.graph.name(later));
    books_.ordered.erase(later);
  }
  Time not_before = 0;
  for (const JobId later : std::views::reverse(descendants)) {
    const auto name = books_.graph.name(later);
    not_before =
        std::max(not_before,
                 books_.stop_attempt(later, fmt::format("it builds on {}, which runs again", books_.graph.name(job))));
    const auto history = ledger.history(name);
    if (history.seal) books_.withdraw(later, {*history.seal});
    if (!history.attempts.empty()) books_.refresh(later);
  }
  if (const auto seal = ledger.seal(books_.graph.name(job))) books_.withdraw(job, {*seal, true, not_before});
  books_.refresh(job);
}

bool Repairer::has_changed_parent(JobId job, const records::Seal& seal) {
  const auto& used = seal.snapshot.parents;
  const auto differs = [&](const records::SealRef& parent) {
    const auto current = books_.ledger.seal(parent.job);
    return !current || current->digest != parent.digest;
  };
  // A parent that the seal does not list has changed if its own old seal says so.
  const auto unlisted_differs = [&](const graph::Link& link) {
    const auto name = books_.graph.name(link.job);
    if (std::ranges::find(used, name, &records::SealRef::job) != used.end()) return false;
    const auto history = books_.ledger.history(name);
    // A reload may have added the parent while the seal was not in force.
    const bool would_be_listed = books_.graph.parents(job).size() <= kMostListed ||
                                 (!history.withdrawal && history.seal && history.seal->sealed > seal.sealed);
    if (books_.campaign.workflow.source.revision > 0 && link.condition == 0 && history.seal && would_be_listed)
      return true;
    return history.withdrawal && history.seal && history.withdrawal->seal.digest != history.seal->digest;
  };
  return std::ranges::any_of(used, differs) || std::ranges::any_of(books_.graph.parents(job), unlisted_differs);
}

const std::multimap<std::string, records::FileRecord>& Repairer::redone_files() {
  const auto completed = books_.state.counts()[index_of(JobState::completed)];
  if (!redone_ || redone_->completed_jobs != completed) {
    redone_ = {completed};
    for (const auto& file : books_.ledger.redone_files("")) redone_->by_path.emplace(file.path, file);
  }
  return redone_->by_path;
}

void Repairer::reinstate(const std::string& job, const records::Seal& seal) {
  books_.ledger.put_seal(job, seal);
  if (!redone_) return;
  ++redone_->completed_jobs;
  if (!books_.ledger.was_redone(job)) return;
  for (const auto& file : seal.snapshot.files) redone_->by_path.emplace(file.path, file);
}

// Under a fixed name, an ancestor that ran again has left its own version where the last one belongs.
bool Repairer::is_overwritten(JobId job, const records::Seal& seal) {
  const auto next = books_.campaign.lanes().next(job);
  const auto later = next && books_.suspended.contains(books_.state.rank(*next))
                         ? books_.ledger.history(books_.graph.name(*next)).withdrawal
                         : std::nullopt;
  return std::ranges::any_of(seal.snapshot.files, [&](const records::FileRecord& file) {
    if (later && std::ranges::count(later->seal.snapshot.files, file.path, &records::FileRecord::path) > 0)
      return false;
    const auto [first, last] = redone_files().equal_range(file.path);
    return std::ranges::any_of(first, last, [&](const auto& entry) {
      const auto& other = entry.second;
      const auto stamp = other.sha256 != file.sha256 ? books_.host_of(job).stamp_of(file.path) : std::nullopt;
      return stamp && stamp->modified_ns == other.modified_ns && stamp->inode == other.inode;
    });
  });
}

void Repairer::settle(JobId job) {
  const auto name = books_.graph.name(job);
  const auto withdrawal = books_.ledger.history(name).withdrawal;
  if (!withdrawal) return books_.refresh(job);
  books_.world.confirm_lease();
  const bool was_overwritten = is_overwritten(job, withdrawal->seal);
  if (was_overwritten || has_changed_parent(job, withdrawal->seal)) {
    const auto section = books_.graph.section_of(job);
    const auto count = std::ranges::count_if(
        books_.suspended, [&](const auto& rank) { return books_.graph.section_of(rank.second) == section; });
    const auto* why = was_overwritten ? "an ancestor overwrote its files when it ran again"
                                      : "a parent gave other bytes when it ran again";
    if (!may_redo(
            job, static_cast<int>(count),
            fmt::format("{} of its section may have to be redone, since {}.", count_of(count, "finished job"), why)))
      return;
    books_.log("revoked", job, fmt::format("runs again, since {}", why));
    books_.ledger.withdraw(name, {withdrawal->seal, true});
  } else {
    books_.log("reinstated", job, "stands, since its parents gave the same bytes");
    reinstate(name, withdrawal->seal);
  }
  books_.refresh(job);
}

}  // namespace stint::daemon
