#include "engine/ops/action.hpp"

#include "engine/daemon/requests.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/ops/request.hpp"
#include "engine/ops/skipping.hpp"

namespace stint::ops {

using journal::Verb;

Action::Action(OpenRun& run, Verb verb, const report::Selection& selection, bool restores_unsealed)
    : run_(run), verb_(verb) {
  run.require_upgraded();
  const auto& progress = run.progress();
  host::LocalHost host;
  journal::Ledger ledger(host, run.layout);
  const daemon::Decisions decisions(progress.graph, ledger);
  selected = select(progress, selection);
  jobs = verb == Verb::rerun ? progress.graph.with_descendants(selected) : selected;
  std::erase_if(jobs,
                [&](graph::JobId job) { return !daemon::applies_to(verb, progress.state.of(job), decisions.of(job)); });
  const auto has_work = [&](graph::JobId job) {
    return progress.state.of(job) == plan::JobState::running || progress.is_suspended(job);
  };
  loses_work =
      verb == Verb::rerun || ((verb == Verb::cancel || verb == Verb::skip) && std::ranges::any_of(jobs, has_work));
  if (verb != Verb::rerun || jobs.empty()) return;
  campaign_ = run.campaign();
  require_folders_kept(*campaign_);
  inputs_.emplace(run, *campaign_, jobs).restores_unsealed = restores_unsealed;
  inputs_->check();
  for (const auto job : jobs) {
    const auto seal = ledger.seal(progress.graph.name(job)).value_or(journal::Seal{});
    for (const auto& file : seal.snapshot.files) {
      if (std::ranges::count(seal.accepted, file.path, &journal::Acceptance::path) > 0)
        accepted_edits.push_back(file.path);
    }
  }
}

journal::Answer Action::apply() {
  const auto names = names_of(run_.graph(), verb_ == Verb::rerun ? selected : jobs);
  if (inputs_) inputs_->bring();
  if (verb_ == Verb::skip) roll_back_before_skip(run_, jobs);
  return send(run_, {.verb = verb_, .jobs = names});
}

}  // namespace stint::ops
