#include "engine/daemon/repair.hpp"

#include <algorithm>
#include <ranges>

#include "base/names.hpp"
#include "base/paths.hpp"
#include "engine/campaign/orders.hpp"
#include "engine/campaign/readers.hpp"
#include "engine/daemon/changes.hpp"

namespace stint::daemon {
namespace {

// True for an edge such as SIM?, which a failure also meets. False for a failure handler's, which only a failure meets.
bool goes_on_after_failure(const graph::Graph& graph, const graph::Link& edge) {
  const auto& condition = graph.condition(edge);
  return condition.weak && condition.status <= workflow::Status::failed;
}

}  // namespace

std::string Repairer::run_dir() const { return shell_quote(table_.campaign.layout.root.string()); }

bool Repairer::can_reach_all_for(JobId job) const {
  std::vector<JobId> makers{job};
  for (const auto& bad : table_.last_attempts().at(job).ending.value_or(journal::Ending{}).bad_inputs) {
    if (const auto maker = table_.graph.find(bad.job)) makers.push_back(*maker);
  }
  return table_.conditions.cut_off_sections.empty() ||
         !table_.sites.out_of_reach(table_.graph.with_descendants(makers));
}

void Repairer::run() {
  bool is_any_put_off = false;
  for (const JobId job : std::set(table_.awaiting_repair())) {
    if (!table_.awaiting_repair().contains(job) || table_.was_asked(job)) continue;
    if (can_reach_all_for(job))
      answer(job);
    else
      is_any_put_off = true;
  }
  // The loop above finishes any repair that a crash cut short, so only now can the suspended seals be judged.
  for (const auto& [depth, job] : std::set(table_.suspended())) {
    // The failure that a handler ran on may have been mended since, so its edge is never met again.
    const auto is_done = [&](const graph::Link& parent) {
      return table_.state.is_met(parent) || table_.state.is_never_met(parent);
    };
    const bool is_due = table_.state.unmet(job) == 0 || std::ranges::all_of(table_.graph.parents(job), is_done);
    if (is_due && !table_.was_asked(job) && table_.sites.can_reach(job) && !is_any_put_off) settle(job);
  }
  redone_.reset();
  if (table_.suspended().empty()) table_.forget_redone();
}

bool Repairer::may_redo(JobId asker, int count, const std::string& why) {
  if (count <= max_redo_) return true;
  table_.ask(asker, fmt::format("{} To agree: stint run {} --max-redo {}", why, run_dir(), count));
  return false;
}

// An archive job also checks the seals of jobs that are not its ancestors, so the graph does not make it wait for their
// redo.
bool Repairer::must_wait_for_redo(JobId job, const std::vector<journal::BadInput>& bad_inputs) const {
  return table_.campaign.declares(job).archive && std::ranges::any_of(bad_inputs, [&](const journal::BadInput& bad) {
           const auto maker = table_.graph.find(bad.job);
           return maker && table_.revoked().contains(*maker) && table_.state.of(*maker) != JobState::skipped &&
                  !are_in_order(table_.graph, *maker, job, Edges::plain);
         });
}

// The files that are still as the runner has found them, by the jobs whose seals still list them so.
std::map<JobId, Strings> Repairer::open_complaints(JobId job, const std::vector<journal::BadInput>& bad_inputs) {
  std::map<JobId, Strings> paths;
  std::map<JobId, std::optional<journal::Seal>> seals;
  for (const auto& bad : bad_inputs) {
    const auto maker = table_.graph.find(bad.job);
    if (!maker) continue;
    const auto [seal, is_new] = seals.try_emplace(*maker);
    if (is_new) seal->second = table_.ledger.seal(bad.job);
    if (is_new && maker != job && !seal->second) table_.refresh(*maker);
    // A seal that is newer than the complaint has already made the file anew.
    if (maker != job && (!seal->second || seal->second->attempt != bad.attempt)) continue;
    // If the user has put a file there since, or has removed it, a runner should look again.
    const auto stamp = table_.sites.host_of(*maker).stamp_of(bad.found.path).value_or(host::FileStamp{});
    if (bad.found.has_content() && (stamp.inode != bad.found.inode || stamp.modified_ns != bad.found.modified_ns))
      return {};
    // An archive job passes over a consumed file, unless a purge has kept that record from it.
    const auto lists_it = [&](const journal::Consumed& consumed) { return consumed.lists(bad.found.path); };
    if (bad.found.inode == 0 && table_.campaign.declares(job).only_archives &&
        std::ranges::any_of(table_.ledger.read(bad.job).consumed(bad.attempt), lists_it)) {
      table_.look_into(*maker);
      continue;
    }
    paths[*maker].push_back(bad.found.path);
  }
  // Records that were missing for the runner are back, so it should look again.
  const auto restored = parse_integer(table_.ports.store.fact("restored"));
  if (restored && table_.last_attempts().at(job).claim.started <= *restored) paths.clear();
  return paths;
}

void Repairer::answer(JobId job) {
  const auto attempt = table_.last_attempts().at(job);
  const auto bad_inputs = attempt.ending.value_or(journal::Ending{}).bad_inputs;
  if (must_wait_for_redo(job, bad_inputs)) return;
  const auto complaints = open_complaints(job, bad_inputs);
  if (const auto own = complaints.find(job); own != complaints.end()) {
    return table_.ask(
        job, fmt::format("{} has changed since its last attempt ended. To have it as it was before that attempt, "
                         "remove it and `stint retry`. To keep the change: {}",
                         own->second[0], accept_command({{job, own->second}}, own->second[0])));
  }
  // No maker is redone while a change to any of the files may be wanted.
  std::set<plan::State::Rank> makers;
  for (const auto& [maker, paths] : complaints) {
    if (!may_redo_maker(job, maker, complaints)) return;
    makers.insert(table_.state.rank(maker));
  }
  // Revoke the latest maker first. Revoking its ancestor first would merely suspend its seal.
  for (const auto& [depth, maker] : std::views::reverse(makers)) {
    table_.events.log("revoked", maker,
                      fmt::format("runs again, since {} is missing or damaged", complaints.at(maker)[0]));
    revoke(maker);
  }
  if (must_wait_for_redo(job, bad_inputs)) return;
  table_.append(job, journal::Marked{attempt.number, journal::Mark::answered, table_.ports.now()});
  table_.refresh(job);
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
  const auto name = table_.graph.name(maker);
  const auto record = table_.ledger.read(name);
  const auto seal = record.seal.value_or(journal::Seal{});
  const Change change{maker, seal, job, descendants_of(maker)};
  std::string path = complaints.at(maker)[0];
  std::optional<std::string> changer;
  for (const auto& each : complaints.at(maker)) {
    changer = who_may_have_changed(table_, change, each);
    if (!changer) continue;
    path = each;
    break;
  }
  const auto purges = record.purged();
  const auto purge = std::ranges::find_if(purges, [&](const auto& each) { return each.name_of(path).has_value(); });
  const auto consumed = record.consumed(seal.attempt);
  const auto consumer = std::ranges::find_if(consumed, [&](const journal::Consumed& each) { return each.lists(path); });
  const auto is_archive = [&](JobId later) {
    return table_.campaign.declares(later).archive && table_.state.of(later) == JobState::completed;
  };
  // If the job has been redone before, something keeps removing its file, and would do so again.
  const auto& earlier = record.withdrawal;
  const auto caveat = std::ranges::any_of(change.descendants, is_archive)
                          ? ", and what was made from it has been archived"
                      : consumer != consumed.end()     ? ", since " + consumer->by + " has consumed it"
                      : earlier && earlier->must_rerun ? ", though its job has been redone before"
                      : !seal.accepted.empty() ? ", and to redo its job would undo the changes that were accepted"
                                               : std::string();
  const auto alike = std::ranges::count_if(complaints, [&](const auto& other) {
    return table_.graph.section_of(other.first) == table_.graph.section_of(maker);
  });
  const int jobs = std::max(jobs_to_redo(maker), static_cast<int>(alike));
  const int count = std::max(jobs, changer || !caveat.empty() ? table_.campaign.config.max_redo + 1 : 0);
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
    table_.ask(job, fmt::format("{} in the archive {}. To go on{}: stint restore {} {}",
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
  auto descendants = table_.graph.with_descendants({job});
  descendants.erase(descendants.begin());
  return descendants;
}

// The job, those before it in its lane whose restarts are plainly gone too, and those after it that already wait.
int Repairer::jobs_to_redo(JobId job) {
  const auto& lanes = table_.campaign.lanes();
  const auto is_gone = [&](const journal::FileRecord& file) {
    const auto stamp = table_.sites.host_of(job).stamp_of(file.path);
    return file.is_restart && !file.is_state && file.has_content() && (!stamp || stamp->size != file.size);
  };
  int count = 1;
  for (auto earlier = lanes.previous(job); earlier; earlier = lanes.previous(*earlier), ++count) {
    const auto seal = table_.ledger.seal(table_.graph.name(*earlier));
    if (!seal || std::ranges::none_of(seal->snapshot.files, is_gone)) break;
  }
  for (auto later = lanes.next(job); later && table_.revoked().contains(*later); later = lanes.next(*later)) ++count;
  return count;
}

journal::Revoked Repairer::suspend(const std::vector<JobId>& jobs, const std::string& why) {
  journal::Revoked revoked;
  for (const JobId job : jobs) revoked.not_before = std::max(revoked.not_before, table_.stop(job, why));
  for (const JobId job : std::views::reverse(jobs)) {
    table_.append(job, journal::Suspended{});
    const auto record = table_.ledger.read(table_.graph.name(job));
    if (table_.may_be_dying(record)) revoked.stopped.push_back(table_.graph.name(job));
    if (record.entries > 0) table_.refresh(job);
  }
  return revoked;
}

// The job's own seal goes last, so that after a crash the complaint still stands and all of this is done again.
void Repairer::revoke(JobId job) {
  const auto name = table_.graph.name(job);
  const auto revoked = suspend(descendants_of(job), fmt::format("it builds on {}, which runs again", name));
  if (table_.ledger.seal(name)) table_.append(job, revoked);
  table_.refresh(job);
}

std::vector<JobId> Repairer::jobs_that_went_on_without(JobId failed) {
  const auto name = table_.graph.name(failed);
  std::vector<JobId> children;
  for (const auto& child : table_.graph.children(failed)) {
    const bool has_no_work =
        table_.state.of(child.job) == JobState::waiting && !table_.ever_ordered().contains(child.job);
    if (has_no_work || !goes_on_after_failure(table_.graph, child) || !table_.campaign.declares(child.job).reads ||
        table_.suspended().contains(table_.state.rank(child.job)))
      continue;
    const auto used = table_.ledger.seal(table_.graph.name(child.job)).value_or(journal::Seal{}).snapshot.parents;
    if (std::ranges::count(used, name, &journal::SealRef::job) == 0) children.push_back(child.job);
  }
  return table_.graph.with_descendants(children);
}

void Repairer::suspend_stale_results(JobId failed) {
  const auto why = fmt::format("it went on without {}, which is tried again", table_.graph.name(failed));
  suspend(jobs_that_went_on_without(failed), why);
}

void Repairer::suspend_results_without(const std::vector<JobId>& needed) {
  std::vector<JobId> children;
  for (const JobId job : needed) {
    for (const auto& child : table_.graph.children(job)) {
      const auto state = table_.state.of(child.job);
      if (state == JobState::completed || (state != JobState::skipped && table_.ever_ordered().contains(child.job)))
        children.push_back(child.job);
    }
  }
  auto jobs = table_.graph.with_descendants(children);
  std::erase_if(jobs, [&](JobId job) {
    return table_.state.of(job) != JobState::completed && !table_.ever_ordered().contains(job);
  });
  if (!jobs.empty())
    suspend(jobs, fmt::format("it went on without {}, which is needed after all", table_.graph.name(needed.front())));
}

bool Repairer::has_changed_parent(JobId job, const journal::Seal& seal) {
  const auto& used = seal.snapshot.parents;
  const auto differs = [&](const journal::SealRef& parent) {
    const auto current = table_.ledger.seal(parent.job);
    return !current || current->digest != parent.digest;
  };
  // A parent that the seal does not list has changed if its own old seal says so.
  const auto unlisted_differs = [&](const graph::Link& link) {
    const auto name = table_.graph.name(link.job);
    if (std::ranges::find(used, name, &journal::SealRef::job) != used.end()) return false;
    const auto history = table_.ledger.read(name);
    // A reload may have added the parent while the seal was not in force, or the parent had failed at the time.
    const bool would_be_listed = table_.graph.parents(job).size() <= kMostListed ||
                                 (!history.withdrawal && history.seal && history.seal->sealed > seal.sealed);
    const bool may_be_new = link.condition == 0
                                ? table_.campaign.workflow.source.revision > 0
                                : goes_on_after_failure(table_.graph, link) && table_.campaign.declares(job).reads;
    if (may_be_new && history.seal && would_be_listed) return true;
    // A skip has rolled back what the failed attempts had left.
    if (may_be_new && link.condition != 0 && table_.decisions().of(link.job) == Decision::skipped &&
        std::ranges::any_of(history.attempts, &journal::Attempt::has_started_script))
      return true;
    return history.withdrawal && history.seal && history.withdrawal->seal.digest != history.seal->digest;
  };
  return std::ranges::any_of(used, differs) || std::ranges::any_of(table_.graph.parents(job), unlisted_differs);
}

const std::multimap<std::string, journal::FileRecord>& Repairer::redone_files() {
  const auto completed = table_.state.counts()[index_of(JobState::completed)];
  if (!redone_ || redone_->completed_jobs != completed) {
    redone_ = {completed};
    for (const auto& job : table_.redone()) {
      const auto seal = table_.ledger.seal(job).value_or(journal::Seal{});
      for (const auto& file : seal.snapshot.files) redone_->by_path.emplace(file.path, file);
    }
  }
  return redone_->by_path;
}

void Repairer::reinstate(JobId job, const journal::JobRecord& record) {
  table_.append(job, journal::Reinstated{});
  if (!redone_) return;
  ++redone_->completed_jobs;
  if (!record.was_redone || !record.withdrawal) return;
  for (const auto& file : record.withdrawal->seal.snapshot.files) redone_->by_path.emplace(file.path, file);
}

// Whether a redone ancestor has overwritten one of the job's sealed files, as happens where every chunk writes one
// name.
bool Repairer::is_overwritten(JobId job, const journal::Seal& seal) {
  const auto next = table_.campaign.lanes().next(job);
  const auto later = next && table_.suspended().contains(table_.state.rank(*next))
                         ? table_.ledger.read(table_.graph.name(*next)).withdrawal
                         : std::nullopt;
  return std::ranges::any_of(seal.snapshot.files, [&](const journal::FileRecord& file) {
    if (later && std::ranges::count(later->seal.snapshot.files, file.path, &journal::FileRecord::path) > 0)
      return false;
    const auto [first, last] = redone_files().equal_range(file.path);
    return std::ranges::any_of(first, last, [&](const auto& entry) {
      const auto& other = entry.second;
      const auto stamp = other.sha256 != file.sha256 ? table_.sites.host_of(job).stamp_of(file.path) : std::nullopt;
      return stamp && stamp->modified_ns == other.modified_ns && stamp->inode == other.inode;
    });
  });
}

void Repairer::settle(JobId job) {
  const auto name = table_.graph.name(job);
  auto record = table_.ledger.read(name);
  if (!record.is_suspended()) {
    table_.refresh(job);  // It brings back what a purge has taken.
    record = table_.ledger.read(name);
  }
  const auto& withdrawal = record.withdrawal;
  if (!withdrawal || !record.is_suspended()) return;
  const bool was_overwritten = is_overwritten(job, withdrawal->seal);
  if (was_overwritten || has_changed_parent(job, withdrawal->seal)) {
    const auto section = table_.graph.section_of(job);
    const auto count = std::ranges::count_if(
        table_.suspended(), [&](const auto& rank) { return table_.graph.section_of(rank.second) == section; });
    const auto* why = was_overwritten ? "an ancestor overwrote its files when it ran again"
                                      : "a parent gave other bytes when it ran again";
    if (!may_redo(
            job, static_cast<int>(count),
            fmt::format("{} of its section may have to be redone, since {}.", count_of(count, "finished job"), why)))
      return;
    table_.events.log("revoked", job, fmt::format("runs again, since {}", why));
    table_.append(job, journal::Revoked{});
  } else {
    table_.events.log("reinstated", job, "stands, since its parents gave the same bytes");
    reinstate(job, record);
  }
  table_.refresh(job);
}

}  // namespace stint::daemon
