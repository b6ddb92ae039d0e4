#include "tests/simulation/user.hpp"

#include "support/names.hpp"

namespace stint::simulation {

using records::Verb;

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
  const auto verb = kind == Fault::user_reruns ? Verb::rerun : kind == Fault::user_holds ? Verb::hold : Verb::cancel;
  const auto answer = send({verb, {job}});
  if (kind == Fault::user_reruns) return;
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

void User::stop_and_resume(const std::string& job) {
  auto& dice = world_.timeline;
  const auto way = dice.between(0, 2);
  const records::Request request{.verb = Verb::stop, .ends_running = way == 1, .keeps_queued = way == 2};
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
  model_.jobs.at(job).was_skipped = true;
  send({Verb::skip, {job}});
  world_.timeline.sleep(world_.timeline.between(0, 30 * kSecond));
  send({Verb::rerun, {job}});
  model_.jobs.at(job).was_skipped = false;
}

void User::reload() {
  const int revision = model_.revision();
  const auto answer = send({.verb = Verb::reload, .frozen = std::to_string(revision + 1), .revision = revision});
  if (model_.revision() != revision + 1) world_.violate("a reload has not taken effect: " + answer.refusal);
}

records::Answer User::send(const records::Request& request) {
  world_.trace(fmt::format("user: {} {}", records::kVerbNames[index_of(request.verb)], join(request.jobs, " ")));
  for (std::string name;; world_.timeline.sleep(200)) {
    if (auto answer = name.empty() ? std::nullopt : ledger_.answer(name)) return *answer;
    try {
      if (name.empty()) name = ledger_.put_request(request, world_.timeline.now());
    } catch (const Failure& full_disk) {
      world_.trace(full_disk.what());
    }
  }
}

}  // namespace stint::simulation
