#include "tests/simulation/children.hpp"

#include "base/error.hpp"

namespace stint::simulation {

void SimulatedChildren::start(const runner::Slot& inner, const journal::Share& /*share*/) {
  auto& member = members_.emplace_back(Member{inner.first_job, std::make_unique<Node>(world_, model_, &of_pack_)});
  member.process = world_.timeline.start([this, &member, inner] {
    journal::Ledger ledger(member.node->host(), model_.layout);
    try {
      member.result = runner::result_of(run_slot(*member.node, ledger, inner), ledger);
    } catch (const Failure& failure) {
      world_.trace(failure.what());
      member.result = Result::declined;
    }
  });
}

std::pair<std::string, runner::Children::Result> SimulatedChildren::wait() {
  for (;; world_.timeline.sleep(250)) {
    for (auto& member : members_) {
      if (member.result && !std::exchange(member.is_collected, true)) return {member.job, *member.result};
    }
  }
}

bool SimulatedChildren::kill_one() {
  const auto member = std::ranges::find_if(members_, [](const Member& each) { return !each.result; });
  if (member == members_.end()) return false;
  world_.timeline.kill(member->process);
  member->result = Result::unsealed;
  return true;
}

void SimulatedChildren::kill_all() {
  while (kill_one()) {
  }
}

}  // namespace stint::simulation
