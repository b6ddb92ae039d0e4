#include "engine/daemon/requests.hpp"

#include "base/names.hpp"
#include "engine/daemon/changes.hpp"
#include "engine/daemon/rerun.hpp"
#include "engine/remote/cluster.hpp"

namespace stint::daemon {
namespace {

using journal::Verb;

std::string described(const journal::Request& request, std::int64_t changed) {
  auto text = fmt::format("{} ran `stint {}`", request.by, journal::kVerbNames[index_of(request.verb)]);
  if (request.verb == Verb::reload && !request.why.empty()) return request.by + " " + request.why;
  if (request.verb == Verb::stop || request.verb == Verb::reload) return text;
  if (request.verb == Verb::accept)
    return fmt::format("{} on {}, from {}{}", text, count_of(std::ssize(request.files), "file"),
                       request.files.at(0).found.path, request.why.empty() ? "" : ": " + request.why);
  return fmt::format("{} on {}{}", text, count_of(changed, "job"),
                     request.jobs.empty() ? "" : ", from " + request.jobs.front());
}

}  // namespace

plan::State::Mode planning_mode(journal::Mode mode) {
  return mode == journal::Mode::stopped   ? plan::State::Mode::stopped
         : mode == journal::Mode::tending ? plan::State::Mode::tending
                                          : plan::State::Mode::running;
}

bool applies_to(Verb verb, JobState state, Decision decision) {
  const bool has_ended = state == JobState::completed || state == JobState::skipped;
  switch (verb) {
    case Verb::retry: return state == JobState::failed || (state == JobState::held && decision == Decision::none);
    case Verb::rerun: return state != JobState::waiting && state != JobState::queued;
    case Verb::skip: return !has_ended && state != JobState::running;
    case Verb::hold: return !has_ended && state != JobState::failed && decision == Decision::none;
    case Verb::release: return state == JobState::held || decision == Decision::held;
    case Verb::cancel: return !has_ended && state != JobState::failed;
    default: return true;
  }
}

std::optional<std::string> refusal_to_remove(const graph::Graph& graph, const plan::State& state,
                                             const std::vector<JobId>& jobs) {
  for (const JobId job : jobs) {
    if (state.of(job) == JobState::running)
      return graph.name(job) + " is running, and the new workflow lacks it. Let it end, or `stint cancel` it first.";
  }
  // A running job whose parent is removed could not be sealed, and would run again.
  const std::set<JobId> removed(jobs.begin(), jobs.end());
  for (const JobId running : state.running()) {
    for (const auto& parent : graph.parents(running)) {
      if (removed.contains(parent.job) && state.of(parent.job) == JobState::completed)
        return fmt::format(
            "{} is running, and builds on {}, which the new workflow lacks. `stint stop`, and let it end.",
            graph.name(running), graph.name(parent.job));
    }
  }
  return std::nullopt;
}

void Requests::apply_all() {
  bool is_any_waiting = false;
  for (const auto& name : table_.ledger.requests()) is_any_waiting = !answer_one(name) || is_any_waiting;
  // A reload that was refused, or has failed, leaves the old orders in force.
  if (!is_any_waiting) set_epoch(table_.campaign.workflow.source.revision);
}

bool Requests::answer_one(const std::string& name) {
  std::optional<journal::Request> request;
  journal::Answer answer;
  try {
    request = table_.ledger.request(name);
    if (!request) return true;
  } catch (const journal::Unreadable& error) {
    answer.refusal = error.what();
  }
  table_.ports.confirm_lease();
  // This request was applied, but a crash left its file. Applied again, a stop would undo a later `stint run`.
  if (table_.control().last_request == name) {
    answer.changed = table_.control().last_changed;
    request.reset();
  }
  const auto hindered = request ? out_of_reach(*request) : std::nullopt;
  // A reload that has replaced the workflow cannot be taken back.
  if (hindered && request->verb == Verb::reload && request->revision != table_.campaign.workflow.source.revision)
    return false;
  if (hindered)
    answer.refusal =
        *hindered +
        " is unreachable, and this would change jobs there. Try again once `stint status` shows that it is back.";
  if (request && !hindered) answer = apply_or_refuse(name, *request);
  const bool has_acted = request && (answer.refusal.empty() || answer.changed > 0) && request->verb != Verb::look;
  if (has_acted) {
    table_.note_attendance();
    table_.events.log("command", std::nullopt, described(*request, answer.changed));
  }
  table_.has_changed = true;
  table_.commit();
  if (auto control = table_.control(); has_acted) {
    std::tie(control.last_request, control.last_changed) = std::pair(name, answer.changed);
    table_.set_control(std::move(control));
  }
  table_.ledger.put_answer(name, answer);
  unfinished_[name] = answer;
  return true;
}

// Left in line, a request that fails would keep all others and the campaign waiting. If the answer cannot be written
// either, the fault is the whole run directory's, and the request is tried again once that has passed.
journal::Answer Requests::apply_or_refuse(const std::string& name, const journal::Request& request) {
  try {
    return apply(request);
  } catch (const host::Unreachable&) {
    throw;
  } catch (const store::Damaged&) {
    throw;
  } catch (const Failure& error) {
    table_.ledger.put_answer(name,
                             {.refusal = fmt::format("`stint {}` has failed part way: {}. Mend that, and repeat it.",
                                                     journal::kVerbNames[index_of(request.verb)], error.what()),
                              .is_final = true});
    throw Restart();
  }
}

void Requests::finish(bool has_reached_slurm) {
  for (auto& [name, answer] : std::exchange(unfinished_, {})) {
    answer.is_final = true;
    answer.has_reached_slurm = has_reached_slurm;
    table_.ledger.put_answer(name, answer);
  }
}

std::vector<JobId> Requests::jobs_named(const Strings& names) const {
  std::vector<JobId> jobs;
  for (const auto& name : names) {
    if (const auto job = table_.graph.find(name)) jobs.push_back(*job);
  }
  std::ranges::sort(jobs, {}, [&](JobId job) { return table_.state.rank(job); });
  return jobs;
}

std::optional<std::string> Requests::out_of_reach(const journal::Request& request) const {
  const auto& campaign = table_.campaign;
  if (request.verb == Verb::reload || (request.verb == Verb::stop && !request.keeps_queued)) {
    for (std::size_t site = 0; site < campaign.sites.size(); ++site) {
      const bool has_slots = std::ranges::any_of(slots_.live(), [&](SlotId id) { return slots_.site_of(id) == site; });
      if (!table_.sites.is_up(site) && (has_slots || !request.jobs.empty() || !request.removed.empty()))
        return campaign.sites[site].name;
    }
  }
  if (table_.conditions.cut_off_sections.empty() || request.verb == Verb::look) return std::nullopt;
  auto jobs = jobs_named(request.jobs);
  for (const JobId failed : request.verb == Verb::retry || request.verb == Verb::skip ? jobs : std::vector<JobId>{})
    std::ranges::copy(repairer_.jobs_that_went_on_without(failed), std::back_inserter(jobs));
  const auto job = table_.sites.out_of_reach(request.verb == Verb::rerun ? table_.graph.with_descendants(jobs) : jobs);
  return job ? std::optional(campaign.sites[campaign.site_of(*job)].name) : std::nullopt;
}

journal::Answer Requests::apply(const journal::Request& request) {
  if (request.verb == Verb::reload) return reload(request);
  if (request.verb == Verb::stop) return {stop(request)};
  const auto jobs = jobs_named(request.jobs);
  if (request.verb == Verb::rerun) return rerun(table_, jobs, request.by + " asked for a rerun");
  if (request.verb == Verb::accept) return {accept(request)};
  return {std::ranges::count_if(jobs, [&](JobId job) { return apply_to(job, request); })};
}

bool Requests::apply_to(JobId job, const journal::Request& request) {
  // A runner's note may not have come yet.
  if (request.verb == Verb::look || table_.state.of(job) == JobState::queued || table_.is_ordered(job))
    table_.refresh(job);
  if (!applies_to(request.verb, table_.state.of(job), table_.decisions().of(job))) return false;
  switch (request.verb) {
    // A job that had failed may have been adopted.
    case Verb::look:
      if (!table_.ports.store.attempts(table_.graph.name(job)).empty()) repairer_.suspend_stale_results(job);
      break;
    case Verb::retry: retry(job); break;
    case Verb::skip: decide(job, Decision::skipped, request.by); break;
    case Verb::cancel: decide(job, Decision::cancelled, request.by); break;
    case Verb::hold: decide(job, Decision::held, request.by); break;
    case Verb::release:
      table_.decisions().of(job) == Decision::held ? decide(job, Decision::none, request.by) : retry(job);
      break;
    default: break;
  }
  return true;
}

std::int64_t Requests::accept(const journal::Request& request) {
  const auto count = accept_changes(table_, request);
  std::set<std::string> paths;
  for (const auto& file : request.files) paths.insert(file.found.path);
  for (const JobId job : std::set(table_.awaiting_repair())) {
    const auto bad_inputs = table_.last_attempts().at(job).ending.value_or(journal::Ending{}).bad_inputs;
    if (std::ranges::any_of(bad_inputs, [&](const journal::BadInput& bad) { return paths.contains(bad.found.path); }))
      retry(job);
  }
  return count;
}

void Requests::retry(JobId job) {
  if (table_.state.of(job) == JobState::failed) repairer_.suspend_stale_results(job);
  table_.reset_retries(job, journal::Retried{});
  table_.decide(job, Decision::none);
  table_.refresh(job);
}

void Requests::decide(JobId job, Decision decision, const std::string& by) {
  if (decision == Decision::skipped && table_.state.of(job) == JobState::failed &&
      table_.campaign.declares(job).files())
    repairer_.suspend_stale_results(job);
  if (decision == Decision::held) table_.append(job, journal::Blocked{});
  if (decision == Decision::skipped || decision == Decision::cancelled) {
    table_.stop(job, by + " cancelled it");
    // Revoke a suspended seal, or it would be reinstated later.
    if (table_.suspended().contains(table_.state.rank(job))) table_.append(job, journal::Revoked{});
  }
  table_.decide(job, decision);
  table_.outdate_order(job);
  if (decision == Decision::skipped) {
    // The children's orders have them wait for this job's seal.
    for (const auto& child : table_.graph.children(job)) table_.outdate_order(child.job);
    table_.outdate_order(job + 1);
    table_.outdate_archive_orders();
  }
  table_.refresh(job);
  if (decision == Decision::none && table_.state.of(job) == JobState::running) dispatcher_.write_orders({&job, 1});
}

std::int64_t Requests::stop(const journal::Request& request) {
  auto control = table_.control();
  control.mode = request.keeps_queued ? journal::Mode::tending : journal::Mode::stopped;
  table_.set_control(control);
  table_.conditions.mode = planning_mode(control.mode);
  if (!request.keeps_queued) refresh_ordered_jobs();
  if (!request.ends_running) return 0;
  const auto running = table_.state.running();
  for (const JobId job : running) {
    table_.stop(job, request.by + " stopped the campaign");
    table_.refresh(job);
  }
  return std::ssize(running);
}

void Requests::set_epoch(int epoch) {
  auto control = table_.control();
  control.epoch = epoch;
  table_.set_control(std::move(control));
}

// A runner reads the control record after its claim. So once that is written, each attempt that goes on shows here.
void Requests::refresh_ordered_jobs() {
  for (auto* cluster : table_.ports.clusters) {
    if (cluster->is_up()) cluster->look_again();
  }
  pools_.read_all();
  std::vector<JobId> jobs(table_.ever_ordered().begin(), table_.ever_ordered().end());
  std::erase_if(jobs, [&](JobId job) { return pools_.is_only_in_batch(job); });
  std::ranges::sort(jobs, {}, [&](JobId job) { return table_.state.rank(job); });
  for (const JobId job : jobs) table_.refresh(job);
}

// The request is met twice: by the engine of the old revision, which replaces the workflow, and by that of the new.
journal::Answer Requests::reload(const journal::Request& request) {
  const auto& layout = table_.campaign.layout;
  auto& host = table_.ports.host;
  const auto frozen = host.read_file(layout.frozen()).value_or("");
  if (frozen == request.frozen) {
    dispatcher_.renew_running_orders();
    for (const JobId job : jobs_named(table_.ledger.leftovers())) dispatcher_.write_orders({&job, 1});
    auto outdated = jobs_named(request.jobs);
    std::erase_if(outdated, [&](JobId job) {
      return table_.state.of(job) != JobState::completed && table_.state.of(job) != JobState::running;
    });
    return rerun(table_, outdated, "a reload gave it or an ancestor a new parent");
  }
  if (request.revision != table_.campaign.workflow.source.revision)
    return {.refusal = "another reload came first. Look at the difference again."};
  set_epoch(request.revision + 1);
  refresh_ordered_jobs();
  const auto removed = jobs_named(request.removed);
  if (const auto refusal = refusal_to_remove(table_.graph, table_.state, removed)) {
    set_epoch(request.revision);
    return {.refusal = *refusal};
  }
  std::vector<JobId> begun;
  std::ranges::copy_if(removed, std::back_inserter(begun),
                       [&](JobId job) { return table_.state.of(job) != JobState::waiting; });
  for (const JobId job : begun) table_.unsettle(job);
  for (const JobId job : begun) table_.take_out(job);
  table_.commit();
  // Only now is it sure that the reload will stand.
  for (const auto& name : request.project_files)
    host.replace_file(host::Path(request.staged) / name, host::Path(request.project_dir) / name);
  host.write_file(layout.revision(request.revision), frozen, host::Durability::synced);
  table_.ports.confirm_lease();
  host.write_file(layout.frozen(), request.frozen, host::Durability::synced);
  throw Restart();
}

}  // namespace stint::daemon
