#include "engine/daemon/requests.hpp"

#include "engine/daemon/changes.hpp"
#include "engine/daemon/rerun.hpp"
#include "support/names.hpp"

namespace stint::daemon {
namespace {

using records::Verb;

std::string described(const records::Request& request, std::int64_t changed) {
  auto text = fmt::format("{} ran `stint {}`", request.by, records::kVerbNames[index_of(request.verb)]);
  if (request.verb == Verb::stop || request.verb == Verb::reload) return text;
  if (request.verb == Verb::accept)
    return fmt::format("{} on {}, from {}{}", text, count_of(std::ssize(request.files), "file"),
                       request.files.at(0).found.path, request.why.empty() ? "" : ": " + request.why);
  return fmt::format("{} on {}{}", text, count_of(changed, "job"),
                     request.jobs.empty() ? "" : ", from " + request.jobs.front());
}

}  // namespace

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
  // Such a child could not be sealed, and would run again.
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
  for (const auto& name : books_.ledger.requests()) {
    std::optional<records::Request> request;
    records::Answer answer;
    try {
      request = books_.ledger.request(name);
      if (!request) continue;
    } catch (const records::Unreadable& error) {
      answer.refusal = error.what();
    }
    books_.world.confirm_lease();
    // A crash has come before the request was taken away. A stop would otherwise undo the `stint run` after it.
    if (const auto last = words(books_.world.store.fact("applied")); last.size() == 2 && last[0] == name) {
      answer.changed = parse_integer(last[1]).value_or(0);
      request.reset();
    }
    const auto hindered = request ? out_of_reach(*request) : std::nullopt;
    // A reload that has replaced the workflow cannot be taken back.
    if (hindered && request->verb == Verb::reload && request->revision != books_.campaign.workflow.source.revision)
      continue;
    if (hindered)
      answer.refusal =
          *hindered +
          " is unreachable, and this would change jobs there. Try again once `stint status` shows that it is back.";
    if (request && !hindered) answer = apply(*request);
    if (request && answer.refusal.empty() && request->verb != Verb::look) {
      books_.note_attendance();
      books_.log("command", std::nullopt, described(*request, answer.changed));
      books_.world.store.put_fact("applied", fmt::format("{} {}", name, answer.changed));
    }
    books_.has_changed = true;
    books_.commit();
    books_.ledger.put_answer(name, answer);
    unfinished_[name] = answer;
  }
}

void Requests::finish(bool has_reached_slurm) {
  for (auto& [name, answer] : std::exchange(unfinished_, {})) {
    answer.is_final = true;
    answer.has_reached_slurm = has_reached_slurm;
    books_.ledger.put_answer(name, answer);
  }
}

std::vector<JobId> Requests::jobs_named(const Strings& names) const {
  std::vector<JobId> jobs;
  for (const auto& name : names) {
    if (const auto job = books_.graph.find(name)) jobs.push_back(*job);
  }
  std::ranges::sort(jobs, {}, [&](JobId job) { return books_.state.rank(job); });
  return jobs;
}

std::optional<std::string> Requests::out_of_reach(const records::Request& request) const {
  const auto& campaign = books_.campaign;
  if (request.verb == Verb::reload || (request.verb == Verb::stop && !request.keeps_queued)) {
    for (std::size_t site = 0; site < campaign.sites.size(); ++site) {
      const bool has_slots = std::ranges::any_of(slots_.live(), [&](SlotId id) { return slots_.site_of(id) == site; });
      if (!books_.is_up(site) && (has_slots || !request.jobs.empty() || !request.removed.empty()))
        return campaign.sites[site].name;
    }
  }
  if (books_.state.cut_off_sections.empty() || request.verb == Verb::look) return std::nullopt;
  auto jobs = jobs_named(request.jobs);
  for (const JobId failed : request.verb == Verb::retry || request.verb == Verb::skip ? jobs : std::vector<JobId>{})
    std::ranges::copy(repairer_.jobs_that_went_on_without(failed), std::back_inserter(jobs));
  const auto job = books_.out_of_reach(request.verb == Verb::rerun ? books_.graph.with_descendants(jobs) : jobs);
  return job ? std::optional(campaign.sites[campaign.site_of(*job)].name) : std::nullopt;
}

records::Answer Requests::apply(const records::Request& request) {
  if (request.verb == Verb::reload) return reload(request);
  if (request.verb == Verb::stop) return {stop(request)};
  const auto jobs = jobs_named(request.jobs);
  if (request.verb == Verb::rerun) return {rerun(books_, repairer_, jobs, request.by + " asked for a rerun")};
  if (request.verb == Verb::accept) return {accept(request)};
  return {std::ranges::count_if(jobs, [&](JobId job) { return apply_to(job, request); })};
}

bool Requests::apply_to(JobId job, const records::Request& request) {
  // A runner's note may not have come yet.
  if (request.verb == Verb::look || books_.state.of(job) == JobState::queued) books_.refresh(job);
  if (!applies_to(request.verb, books_.state.of(job), books_.decisions.of(job))) return false;
  switch (request.verb) {
    // A job that had failed may have been adopted.
    case Verb::look:
      if (!books_.world.store.attempts(books_.graph.name(job)).empty()) repairer_.suspend_stale_results(job);
      break;
    case Verb::retry: retry(job); break;
    case Verb::skip: decide(job, Decision::skipped, request.by); break;
    case Verb::cancel: decide(job, Decision::cancelled, request.by); break;
    case Verb::hold: decide(job, Decision::held, request.by); break;
    case Verb::release:
      books_.decisions.of(job) == Decision::held ? decide(job, Decision::none, request.by) : retry(job);
      break;
    default: break;
  }
  return true;
}

std::int64_t Requests::accept(const records::Request& request) {
  const auto count = accept_changes(books_, request);
  std::set<std::string> paths;
  for (const auto& file : request.files) paths.insert(file.found.path);
  for (const JobId job : std::set(books_.awaiting_repair)) {
    const auto bad_inputs = books_.last_attempts.at(job).ending.value_or(records::Ending{}).bad_inputs;
    if (std::ranges::any_of(bad_inputs, [&](const records::BadInput& bad) { return paths.contains(bad.found.path); }))
      retry(job);
  }
  return count;
}

void Requests::retry(JobId job) {
  if (books_.state.of(job) == JobState::failed) repairer_.suspend_stale_results(job);
  forgive(books_, repairer_, job);
  books_.decisions.set(job, Decision::none);
  books_.refresh(job);
}

void Requests::decide(JobId job, Decision decision, const std::string& by) {
  const auto name = books_.graph.name(job);
  if (decision == Decision::skipped && books_.state.of(job) == JobState::failed &&
      books_.campaign.declares(job).files())
    repairer_.suspend_stale_results(job);
  books_.decisions.set(job, decision);
  if (decision == Decision::skipped || decision == Decision::cancelled) {
    books_.ledger.remove_order(name);
    books_.stop_attempt(job, by + " cancelled it");
    // Its old seal would otherwise come back.
    if (const auto withdrawal =
            books_.suspended.contains(books_.state.rank(job)) ? books_.ledger.history(name).withdrawal : std::nullopt)
      books_.ledger.withdraw(name, {withdrawal->seal, true});
  } else {
    books_.ledger.set_orders_held({name}, books_.decisions.keep_back(job));
  }
  books_.ordered.erase(job);
  if (decision == Decision::skipped) {
    // Their orders have them wait for its seal.
    for (const auto& child : books_.graph.children(job)) books_.ordered.erase(child.job);
    books_.ordered.erase(job + 1);
    books_.outdate_archive_orders();
  }
  books_.refresh(job);
}

std::int64_t Requests::stop(const records::Request& request) {
  books_.state.mode = request.keeps_queued ? plan::State::Mode::tending : plan::State::Mode::stopped;
  books_.decisions.set_mode(books_.state.mode);
  if (!request.keeps_queued) hold_reachable_orders();
  if (!request.ends_running) return 0;
  const auto running = books_.state.running();
  for (const JobId job : running) {
    books_.stop_attempt(job, request.by + " stopped the campaign");
    books_.refresh(job);
  }
  return std::ssize(running);
}

// From here on no slot starts a job, until its orders are written anew.
void Requests::hold_reachable_orders() {
  std::vector<JobId> starts;
  for (const SlotId id : slots_.live())
    std::ranges::copy(books_.state.slots.at(id).starts(), std::back_inserter(starts));
  // A slot that was given up as lost may yet turn up, with no daemon there to cancel it.
  std::ranges::copy_if(books_.ever_ordered, std::back_inserter(starts), [&](JobId job) {
    return !books_.state.is_done(job) && books_.state.of(job) != JobState::failed &&
           books_.decisions.of(job) == Decision::none && books_.can_reach(job);
  });
  std::set<JobId> seen;
  Strings names;
  for (const JobId start : starts) {
    for (std::optional job = start; job && seen.insert(*job).second; job = books_.campaign.lanes().next(*job)) {
      if (books_.state.of(*job) == JobState::completed) continue;
      auto name = books_.graph.name(*job);
      if (!books_.ledger.has_order(name)) break;
      names.push_back(std::move(name));
    }
  }
  books_.ledger.set_orders_held(names, true);
  for (const JobId job : jobs_named(names)) books_.refresh(job);
  books_.ordered.clear();
}

// The request is met twice: by the engine of the old revision, which replaces the workflow, and by that of the new.
records::Answer Requests::reload(const records::Request& request) {
  const auto& layout = books_.campaign.layout;
  auto& host = books_.world.host;
  const auto frozen = host.read_file(layout.frozen()).value_or("");
  if (frozen == request.frozen) {
    dispatcher_.renew_running_orders();
    for (const JobId job : jobs_named(books_.ledger.leftovers())) dispatcher_.write_orders({&job, 1});
    auto outdated = jobs_named(request.jobs);
    std::erase_if(outdated, [&](JobId job) {
      return books_.state.of(job) != JobState::completed && books_.state.of(job) != JobState::running;
    });
    return {rerun(books_, repairer_, outdated, "a reload gave it or an ancestor a new parent")};
  }
  if (request.revision != books_.campaign.workflow.source.revision)
    return {.refusal = "another reload came first. Look at the difference again."};
  hold_reachable_orders();
  const auto removed = jobs_named(request.removed);
  if (const auto refusal = refusal_to_remove(books_.graph, books_.state, removed)) {
    dispatcher_.renew_running_orders();
    return {.refusal = *refusal};
  }
  std::vector<JobId> begun;
  std::ranges::copy_if(removed, std::back_inserter(begun),
                       [&](JobId job) { return books_.state.of(job) != JobState::waiting; });
  for (const JobId job : begun) books_.set(job, JobState::waiting);
  for (const JobId job : begun) {
    const auto name = books_.graph.name(job);
    books_.ledger.remove_order(name);
    // Should the job come back, its seal does too, if its parents are still the same.
    if (const auto seal = books_.ledger.seal(name)) books_.withdraw(job, {*seal});
  }
  books_.commit();
  host.write_file(layout.revision(request.revision), frozen, host::Durability::synced);
  books_.world.confirm_lease();
  host.write_file(layout.frozen(), request.frozen, host::Durability::synced);
  throw Reloaded();
}

}  // namespace stint::daemon
