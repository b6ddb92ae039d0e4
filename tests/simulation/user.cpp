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
  if (kind == Fault::user_reruns) return send(Verb::rerun, job);
  send(kind == Fault::user_holds ? Verb::hold : Verb::cancel, job);
  auto& modelled = model_.jobs.at(job);
  modelled.is_kept_back = !model_.has_open_claim(job) && !model_.is_sealed(job) && kind == Fault::user_holds;
  world_.timeline.sleep(world_.timeline.between(0, 30 * kSecond));
  modelled.is_kept_back = false;
  send(kind == Fault::user_holds ? Verb::release : Verb::retry, job);
}

void User::send(Verb verb, const std::string& job) {
  world_.trace(fmt::format("user: {} {}", records::kVerbNames[index_of(verb)], job));
  for (std::string name; name.empty() || !ledger_.answer(name); world_.timeline.sleep(200)) {
    try {
      if (name.empty()) name = ledger_.put_request({.verb = verb, .jobs = {job}}, world_.timeline.now());
    } catch (const Failure& full_disk) {
      world_.trace(full_disk.what());
    }
  }
}

}  // namespace stint::simulation
