#include "tests/simulation/user.hpp"

#include "support/names.hpp"

namespace stint::simulation {

using records::Verb;

void User::maybe_act() {
  for (const auto kind : {Fault::user_holds, Fault::user_cancels, Fault::user_reruns}) {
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
  const auto answer = send(kind == Fault::user_reruns  ? Verb::rerun
                           : kind == Fault::user_holds ? Verb::hold
                                                       : Verb::cancel,
                           job);
  if (kind == Fault::user_reruns) return;
  auto& modelled = model_.jobs.at(job);
  modelled.is_kept_back =
      kind == Fault::user_holds && answer.changed > 0 && !model_.has_open_claim(job) && !model_.is_sealed(job);
  world_.timeline.sleep(world_.timeline.between(0, 30 * kSecond));
  modelled.is_kept_back = false;
  send(kind == Fault::user_holds ? Verb::release : Verb::retry, job);
}

records::Answer User::send(Verb verb, const std::string& job) {
  world_.trace(fmt::format("user: {} {}", records::kVerbNames[index_of(verb)], job));
  for (std::string name;; world_.timeline.sleep(200)) {
    if (auto answer = name.empty() ? std::nullopt : ledger_.answer(name)) return *answer;
    try {
      if (name.empty()) name = ledger_.put_request({.verb = verb, .jobs = {job}}, world_.timeline.now());
    } catch (const Failure& full_disk) {
      world_.trace(full_disk.what());
    }
  }
}

}  // namespace stint::simulation
