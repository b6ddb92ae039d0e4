#include "tests/simulation/workers.hpp"

#include <algorithm>

#include "engine/runner/pool/pooled_job.hpp"

namespace stint::simulation {

void SimulatedWorkers::start(const runner::Slot& inner, const journal::Share& /*share*/) {
  auto& worker = workers_.emplace_back(Worker{{inner.first_job}, std::make_unique<Node>(world_, model_, &of_pool_)});
  worker.node->host().is_worker = true;
  worker.process = world_.timeline.start([this, &worker, inner] {
    journal::Ledger ledger(worker.node->host(), model_.layout);
    try {
      const auto result = runner::run_pooled(*worker.node, ledger, inner);
      ledger.copy_gathered_journals();
      worker.news.result = result;
    } catch (const Failure& failure) {
      world_.trace(failure.what());
      worker.news.result = runner::Children::Result::declined;
    }
  });
}

std::optional<runner::Workers::News> SimulatedWorkers::wait(Time longest) {
  if (longest > 0) world_.timeline.sleep(longest);
  for (auto& worker : workers_) {
    if (worker.news.result && !std::exchange(worker.is_collected, true)) return worker.news;
  }
  return std::nullopt;
}

bool SimulatedWorkers::kill_one() {
  const auto worker = std::ranges::find_if(workers_, [](const Worker& each) { return !each.news.result; });
  if (worker == workers_.end()) return false;
  world_.timeline.kill(worker->process);
  worker->news.result = runner::Children::Result::declined;
  return true;
}

}  // namespace stint::simulation
