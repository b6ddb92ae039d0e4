#include "engine/daemon/repair.hpp"

#include <algorithm>
#include <ranges>

#include "engine/daemon/changes.hpp"
#include "engine/daemon/orders.hpp"
#include "engine/daemon/readers.hpp"
#include "support/names.hpp"
#include "support/paths.hpp"

namespace stint::daemon {
namespace {

// As with SIM?. A handler, which waits for the failure itself, does not.
bool goes_on_after_failure(const graph::Graph& graph, const graph::Link& edge) {
  const auto& condition = graph.condition(edge);
  return condition.weak && condition.status <= workflow::Status::failed;
}

}  // namespace

std::string Repairer::run_dir() const { return shell_quote(books_.campaign.layout.root.string()); }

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
  ask(asker, fmt::format("{} To agree: stint run {} --max-redo {}", why, run_dir(), count));
  return false;
}

// An archive goes by the seals of jobs that it does not wait for.
bool Repairer::must_wait_for_redo(JobId job, const std::vector<records::BadInput>& bad_inputs) const {
  return books_.campaign.declares(job).archive && std::ranges::any_of(bad_inputs, [&](const records::BadInput& bad) {
           const auto maker = books_.graph.find(bad.job);
           return maker && books_.revoked.contains(*maker) && books_.state.of(*maker) != JobState::skipped &&
                  !are_in_order(books_.graph, *maker, job, Edges::plain);
         });
}

// The files that are still as the runner has found them, by the jobs whose seals still list them so.
std::map<JobId, Strings> Repairer::open_complaints(JobId job, const std::vector<records::BadInput>& bad_inputs) {
  std::map<JobId, Strings> paths;
  std::map<JobId, std::optional<records::Seal>> seals;
  for (const auto& bad : bad_inputs) {
    const auto maker = books_.graph.find(bad.job);
    if (!maker) continue;
    const auto [seal, is_new] = seals.try_emplace(*maker);
    if (is_new) seal->second = books_.ledger.seal(bad.job);
    if (is_new && maker != job && !seal->second) books_.refresh(*maker);
    // A seal that is newer than the complaint has already made the file anew.
    if (maker != job && (!seal->second || seal->second->attempt != bad.attempt)) continue;
    // If the user has put a file there since, or has removed it, a runner should look again.
    const auto stamp = books_.host_of(*maker).stamp_of(bad.found.path).value_or(host::FileStamp{});
    if (bad.found.has_content() && (stamp.inode != bad.found.inode || stamp.modified_ns != bad.found.modified_ns))
      return {};
    paths[*maker].push_back(bad.found.path);
  }
  return paths;
}

void Repairer::answer(JobId job) {
  const auto attempt = books_.last_attempts.at(job);
  const auto bad_inputs = attempt.ending.value_or(records::Ending{}).bad_inputs;
  if (must_wait_for_redo(job, bad_inputs)) return;
  const auto complaints = open_complaints(job, bad_inputs);
  if (const auto own = complaints.find(job); own != complaints.end()) {
    return ask(job,
               fmt::format("{} has changed since its last attempt ended. To have it as it was before that attempt, "
                           "remove it and `stint retry`. To keep the change: {}",
                           own->second[0], accept_command({{job, own->second}}, own->second[0])));
  }
  // No maker is redone while a change to any of the files may be wanted.
  std::set<plan::State::Rank> makers;
  for (const auto& [maker, paths] : complaints) {
    if (!may_redo_maker(job, maker, complaints)) return;
    makers.insert(books_.state.rank(maker));
  }
  // The last goes first, since an earlier one would only suspend its seal.
  for (const auto& [depth, maker] : std::views::reverse(makers)) {
    books_.log("revoked", maker, fmt::format("runs again, since {} is missing or damaged", complaints.at(maker)[0]));
    revoke(maker);
  }
  if (must_wait_for_redo(job, bad_inputs)) return;
  books_.ledger.mark(books_.graph.name(job), attempt.number, records::Mark::answered);
  books_.refresh(job);
}

// For several files, it names the folder that holds them all.
std::string Repairer::accept_command(const std::map<JobId, Strings>& complaints, const std::string& path) const {
  host::Path common = path;
  for (const auto& [maker, paths] : complaints) {
    for (const auto& other : paths) {
      while (!path_below(other, common)) common = common.parent_path();
    }
  }
  return fmt::format("stint accept {} {}", run_dir(), shell_quote(common.string()));
}

bool Repairer::may_redo_maker(JobId job, JobId maker, const std::map<JobId, Strings>& complaints) {
  const auto name = books_.graph.name(maker);
  const auto seal = books_.ledger.seal(name).value_or(records::Seal{});
  const Change change{maker, seal, job, descendants_of(maker)};
  std::string path = complaints.at(maker)[0];
  std::optional<std::string> changer;
  for (const auto& each : complaints.at(maker)) {
    changer = who_may_have_changed(books_, change, each);
    if (!changer) continue;
    path = each;
    break;
  }
  const auto purges = books_.ledger.purged(name);
  const auto purge = std::ranges::find_if(purges, [&](const auto& each) { return each.name_of(path).has_value(); });
  const auto consumed = books_.ledger.consumed(name, seal.attempt);
  const auto consumer = std::ranges::find_if(consumed, [&](const records::Consumed& each) { return each.lists(path); });
  const auto is_archive = [&](JobId later) {
    return books_.campaign.declares(later).archive && books_.state.of(later) == JobState::completed;
  };
  // A file that goes a second time is being moved by something, and would go again.
  const auto earlier = books_.ledger.history(name).withdrawal;
  const auto caveat = std::ranges::any_of(change.descendants, is_archive)
                          ? ", and what was made from it has been archived"
                      : consumer != consumed.end()     ? ", since " + consumer->by + " has consumed it"
                      : earlier && earlier->must_rerun ? ", though its job has been redone before"
                      : !seal.accepted.empty() ? ", and to redo its job would undo the changes that were accepted"
                                               : std::string();
  const auto alike = std::ranges::count_if(complaints, [&](const auto& other) {
    return books_.graph.section_of(other.first) == books_.graph.section_of(maker);
  });
  const int jobs = std::max(jobs_to_redo(maker), static_cast<int>(alike));
  const int count = std::max(jobs, changer || !caveat.empty() ? books_.campaign.config.max_redo + 1 : 0);
  if (purge == purges.end() && count <= max_redo_) return true;

  std::int64_t others = -1;
  for (const auto& [each, paths] : complaints) others += std::ssize(paths);
  const auto files = others == 0 ? path : fmt::format("{} (with {})", path, count_of(others, "other file"));
  const auto accept = accept_command(complaints, path);
  const auto doubt = fmt::format(
      "{} has changed since {} sealed it, and {} may have done that on purpose. To keep the change, run `{}`. A "
      "section that does this in every chunk needs the file under SEAL.STATE, or under SEAL.CONSUMES if it removes it.",
      files, name, changer.value_or(""), accept);
  if (purge != purges.end()) {
    ask(job, fmt::format("{} in the archive {}. To go on{}: stint restore {} {}",
                         changer ? doubt + " The sealed version is" : "its input " + path + " is", purge->to,
                         changer ? " with that" : "", run_dir(), name));
    return false;
  }
  const auto text = changer ? doubt + " Or undo the change, and have"
                            : fmt::format(
                                  "{} is missing or damaged{}. Put it back and `stint retry`; or go on with it "
                                  "as it is, by `{}`; or have",
                                  files, caveat, accept);
  return may_redo(job, count, fmt::format("{} at least {} redone.", text, count_of(jobs, "finished job")));
}

std::vector<JobId> Repairer::descendants_of(JobId job) const {
  auto descendants = books_.graph.with_descendants({job});
  descendants.erase(descendants.begin());
  return descendants;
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

Time Repairer::suspend(const std::vector<JobId>& jobs, const std::string& why) {
  auto& ledger = books_.ledger;
  books_.world.confirm_lease();
  for (const JobId job : jobs) {
    ledger.remove_order(books_.graph.name(job));
    books_.ordered.erase(job);
  }
  Time not_before = 0;
  for (const JobId job : std::views::reverse(jobs)) {
    not_before = std::max(not_before, books_.stop_attempt(job, why));
    const auto history = ledger.history(books_.graph.name(job));
    if (history.seal) books_.withdraw(job, {*history.seal});
    if (!history.attempts.empty() || history.seal) books_.refresh(job);
  }
  return not_before;
}

// The job's own seal goes last, so that after a crash the complaint still stands and all of this is done again.
void Repairer::revoke(JobId job) {
  const auto name = books_.graph.name(job);
  books_.world.confirm_lease();
  books_.ledger.remove_order(name);
  const Time not_before = suspend(descendants_of(job), fmt::format("it builds on {}, which runs again", name));
  if (const auto seal = books_.ledger.seal(name)) books_.withdraw(job, {*seal, true, not_before});
  books_.refresh(job);
}

std::vector<JobId> Repairer::jobs_that_went_on_without(JobId failed) {
  const auto name = books_.graph.name(failed);
  std::vector<JobId> children;
  for (const auto& child : books_.graph.children(failed)) {
    const bool has_no_work =
        books_.state.of(child.job) == JobState::waiting && !books_.ever_ordered.contains(child.job);
    if (has_no_work || !goes_on_after_failure(books_.graph, child) || !books_.campaign.declares(child.job).reads ||
        books_.suspended.contains(books_.state.rank(child.job)))
      continue;
    const auto used = books_.ledger.seal(books_.graph.name(child.job)).value_or(records::Seal{}).snapshot.parents;
    if (std::ranges::count(used, name, &records::SealRef::job) == 0) children.push_back(child.job);
  }
  return books_.graph.with_descendants(children);
}

void Repairer::suspend_stale_results(JobId failed) {
  const auto why = fmt::format("it went on without {}, which is tried again", books_.graph.name(failed));
  suspend(jobs_that_went_on_without(failed), why);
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
    // A reload may have added the parent while the seal was not in force, or the parent had failed at the time.
    const bool would_be_listed = books_.graph.parents(job).size() <= kMostListed ||
                                 (!history.withdrawal && history.seal && history.seal->sealed > seal.sealed);
    const bool may_be_new = link.condition == 0
                                ? books_.campaign.workflow.source.revision > 0
                                : goes_on_after_failure(books_.graph, link) && books_.campaign.declares(job).reads;
    if (may_be_new && history.seal && would_be_listed) return true;
    // A skip has rolled back what the failed attempts had left.
    if (may_be_new && link.condition != 0 && books_.decisions.of(link.job) == Decision::skipped &&
        std::ranges::any_of(history.attempts, &records::Attempt::has_started_script))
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
