#include "tests/simulation/user.hpp"

#include "base/names.hpp"
#include "engine/journal/why_not.hpp"

namespace stint::simulation {

using journal::Verb;

void User::maybe_act() {
  for (const auto kind : {Fault::user_holds, Fault::user_cancels, Fault::user_reruns, Fault::user_stops,
                          Fault::user_reloads, Fault::user_skips}) {
    if (is_busy_ || !world_.strikes(kind, 60)) continue;
    is_busy_ = true;
    const auto job = std::next(model_.jobs.begin(), world_.timeline.between(0, std::ssize(model_.jobs) - 1))->first;
    world_.timeline.start([this, kind, job] {
      act(kind, job);
      is_busy_ = false;
    });
  }
}

void User::act(Fault kind, const std::string& job) {
  if (kind == Fault::user_stops) return stop_and_resume(job);
  if (kind == Fault::user_reloads) return reload();
  if (kind == Fault::user_skips) return skip_and_rerun(job);
  if (kind == Fault::user_reruns) return static_cast<void>(rerun(job));
  // What goes on after its failure is made again once it is mended.
  if (kind == Fault::user_cancels && model_.design.has_sum) model_.allow_redo(job);
  const auto answer = send({kind == Fault::user_holds ? Verb::hold : Verb::cancel, {job}});
  auto& modelled = model_.jobs.at(job);
  modelled.is_kept_back =
      kind == Fault::user_holds && answer.changed > 0 && !model_.has_open_claim(job) && !model_.is_sealed(job);
  // A hold ends when its job completes, as it does if a suspended seal comes back.
  for (const Time until = world_.timeline.now() + world_.timeline.between(0, 30 * kSecond);
       world_.timeline.now() < until; world_.timeline.sleep(200))
    modelled.is_kept_back = modelled.is_kept_back && !model_.is_sealed(job);
  modelled.is_kept_back = false;
  send({kind == Fault::user_holds ? Verb::release : Verb::retry, {job}});
}

journal::Answer User::rerun(const std::string& job) {
  model_.edit(job);
  model_.allow_redo(job);
  return send({Verb::rerun, {job}});
}

void User::restore_outputs_of(const std::string& job) {
  const auto seal = model_.jobs.at(job).record.seal.value_or(journal::Seal{});
  for (const auto& file : seal.snapshot.files) {
    if (const auto copy = model_.archived(file.path, file.sha256);
        copy && world_.timeline.now() >= world_.disk_full_until)
      world_.write(file.path, world_.find(*copy)->content);
  }
}

bool User::rerun_lost_jobs(store::Store& store) {
  for (const auto& row : store.jobs_in_state("held", -1)) {
    if (row.wait != journal::kWaitNames[index_of(journal::Wait::records_lost)]) continue;
    if (model_.is_sealed(row.name) || !world_.has_had(Fault::scratch_purge))
      world_.violate("the records of " + row.name + " are lost");
    is_busy_ = true;
    world_.timeline.start([this, job = row.name] {
      rerun(job);
      is_busy_ = false;
    });
    return true;
  }
  return false;
}

bool User::restore_inputs() {
  Strings held;
  for (const auto& [name, job] : model_.jobs) {
    const auto& last = job.record.last_attempt();
    if (job.record.seal || !last.ending || last.ending->bad_inputs.empty() || last.is_answered || last.has_new_budget)
      continue;
    for (const auto& bad : last.ending->bad_inputs) restore_outputs_of(bad.job);
    held.push_back(name);
  }
  if (held.empty()) return false;
  is_busy_ = true;
  world_.timeline.start([this, held] {
    send({Verb::retry, held});
    is_busy_ = false;
  });
  return true;
}

void User::stop_and_resume(const std::string& job) {
  auto& dice = world_.timeline;
  const auto way = dice.between(0, 2);
  const journal::Request request{.verb = Verb::stop, .ends_running = way == 1, .keeps_queued = way == 2};
  const bool holds = dice.one_in(2);
  if (holds) send({Verb::hold, {job}});
  send(request);
  for (auto& [name, each] : model_.jobs) each.is_kept_back = !request.keeps_queued && !model_.has_open_claim(name);
  // Neither of these ends the stop.
  if (holds) send({Verb::release, {job}});
  if (dice.one_in(4)) reload();
  dice.sleep(dice.between(0, 60 * kSecond));
  for (auto& [name, each] : model_.jobs) each.is_kept_back = false;
  world_.trace("user: run");
  for (wants_to_resume = true; wants_to_resume;) dice.sleep(200);
}

// What ran without the job's files has other bytes, until the rerun has it run again.
void User::skip_and_rerun(const std::string& job) {
  // Nobody would ask its criterion, so the chain would rightly go on.
  if (model_.jobs.at(job).section == "SIM" && model_.jobs.at(job).chunk == model_.design.settles_at) return;
  model_.jobs.at(job).was_skipped = true;
  model_.allow_redo(job);
  send({Verb::skip, {job}});
  world_.timeline.sleep(world_.timeline.between(0, 30 * kSecond));
  rerun(job);
  model_.jobs.at(job).was_skipped = false;
}

void User::reload() {
  const int revision = model_.revision();
  const auto answer = send({.verb = Verb::reload, .frozen = std::to_string(revision + 1), .revision = revision});
  if (model_.revision() != revision + 1) world_.violate("a reload has not taken effect: " + answer.refusal);
}

journal::Answer User::send(const journal::Request& request) {
  world_.trace(fmt::format("user: {} {}", journal::kVerbNames[index_of(request.verb)], join(request.jobs, " ")));
  for (std::string name;; world_.timeline.sleep(200)) {
    auto answer = name.empty() ? std::nullopt : ledger_.answer(name);
    // A command that has failed part way, on a full disk, says to repeat it.
    const bool must_repeat = answer && !answer->refusal.empty() && world_.has_had(Fault::disk_full);
    if (answer && !must_repeat) return *answer;
    if (must_repeat && request.verb == Verb::rerun) model_.allow_redo(request.jobs.at(0));
    if (must_repeat && request.verb == Verb::reload && model_.revision() > request.revision) return *answer;
    if (must_repeat) name.clear();
    try {
      if (name.empty()) name = ledger_.put_request(request, world_.timeline.now());
    } catch (const Failure& full_disk) {
      world_.trace(full_disk.what());
    }
  }
}

}  // namespace stint::simulation
