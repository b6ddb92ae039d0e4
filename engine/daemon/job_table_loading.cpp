// How a new engine learns where the last one has left off.
#include "base/names.hpp"
#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Drops the stored facts that depend on job ids or resource requests, if a reload has changed the revision.
void JobTable::forget_other_revision() {
  auto& store = ports.store;
  const auto revision = std::to_string(campaign.workflow.source.revision);
  if (store.fact("revision") == revision) return;
  for (const std::string prefix : {"breaker", "grid:", "granted:", "notice:stuck:"}) {
    for (const auto& [rest, value] : store.facts_starting(prefix)) store.put_fact(prefix + rest, "");
  }
  store.put_fact("revision", revision);
  store.put_fact("columns", join(grid_->columns(), " "));
  store.put_fact("budget", campaign.rules.budget_core_ms ? std::to_string(*campaign.rules.budget_core_ms) : "");
}

void JobTable::load_states(std::set<plan::State::Rank>& unsettled) {
  const auto others = completions_.load(ports.store, [&](const std::string& name) { return graph.find(name); });
  state_.start(completions_.flags());
  for (const auto& row : others) {
    const auto job = graph.find(row.name);
    const auto stored = enum_named<JobState>(plan::kJobStateNames, row.state);
    if (!job && campaign.workflow.source.revision > 0) continue;  // A reload has taken it out.
    if (!job || !stored) throw store::Damaged("the database knows a job \"{}\" that the campaign lacks.", row.name);
    state_.set(*job, *stored);
    if (!row.note.empty()) notes_[*job] = {row.note, row.wait};
    const auto wait = enum_named<journal::Wait>(journal::kWaitNames, row.wait);
    if (wait != journal::Wait::not_needed && wait != journal::Wait::left_out) {
      unsettled.insert(state.rank(*job));
      continue;
    }
    // There may be a million cut jobs, so their journals are not read: follow_cuts() derives them from their causes.
    state_.set_left_out(*job, wait == journal::Wait::left_out);
    cuts_.kinds.resize(graph.size());
    cuts_.kinds[*job] = wait == journal::Wait::left_out ? Cuts::Kind::left_out : Cuts::Kind::not_needed;
    not_needed_ += wait == journal::Wait::not_needed ? 1 : 0;
    are_cuts_outdated_ = true;
  }
  grid_ = std::make_unique<plan::Grid>(graph, state);
}

void JobTable::rebuild(std::set<plan::State::Rank>& unsettled) {
  const auto recorded = ledger.recorded_jobs();
  for (const auto& name : recorded) {
    const auto job = graph.find(name);
    job ? static_cast<void>(unsettled.insert(state.rank(*job))) : attempts.add_removed(name);
  }
  was_rebuilt = !recorded.empty();
  ports.store.put_fact("built", std::to_string(ports.now()));
  if (was_rebuilt) events.log("notice", std::nullopt, "rebuilding the database from the records");
}

void JobTable::load() {
  std::set<plan::State::Rank> unsettled;
  load_states(unsettled);
  forget_other_revision();
  attempts.breaker.load(ports.store.fact("breaker"));
  conditions.spent_core_ms = parse_integer(ports.store.fact("spent")).value_or(0);
  for (const auto& [section, cores] : ports.store.facts_starting("granted:"))
    conditions.cores_granted[static_cast<std::size_t>(parse_integer(section).value_or(0))] =
        parse_integer(cores).value_or(0);
  for (const JobId job : keeper.restore()) unsettled.insert(state.rank(job));
  for (const JobId job : keeper.take_in_unknown_segments()) unsettled.insert(state.rank(job));
  const auto stored = ledger.control();
  control_ = stored.value_or(journal::Control{});
  auto control = control_;
  control.epoch = std::max(control.epoch, campaign.workflow.source.revision);
  control.second_copy = keeper.copy_for_runners(control.second_copy);
  if (control != stored) ledger.put_control(control_ = control);
  keeper.update_copy();
  share_control();
  for (const auto& [job, decision] : decisions_.all()) unsettled.insert(state.rank(job));
  for (const auto& [name, met] : ports.store.facts_starting("until:")) {
    if (const auto job = graph.find(name)) unsettled.insert(state.rank(*job));
  }
  if (ports.store.fact("state").empty()) rebuild(unsettled);
  const auto settle = [&](JobId job) {
    if (!was_rebuilt) ever_ordered_.insert(job);
    refresh(job);
    remember_orders(job);
    if (!state.is_done(job)) maybe_packed_.insert(job);
  };
  for (const auto& [depth, job] : unsettled) settle(job);
  // Restore again: a purge may have run during the rebuild, with no database to show what went missing.
  if (was_rebuilt) std::ranges::for_each(keeper.restore(), settle);
  if (was_rebuilt) note_attendance();
  is_loaded_ = true;
  ledger.may_be_packed = [this](const std::string& name) {
    const auto job = graph.find(name);
    return !job || state.is_done(*job) || maybe_packed_.contains(*job);
  };
}

// The next daemon learns from a job's row that it may have orders, and a waiting job may have no row yet.
void JobTable::remember_orders(JobId job) {
  if (state.of(job) == JobState::completed || !ever_ordered_.insert(job).second) return;
  if (state.of(job) == JobState::waiting) ports.store.put_job({graph.name(job), "waiting"});
}

void JobTable::remember_orders_of(const plan::Slot& slot) {
  for (const JobId start : slot.starts()) {
    for (std::optional job = start; job; job = campaign.lanes().next(*job)) {
      if (state.of(*job) == JobState::completed || ever_ordered_.contains(*job)) continue;
      if (!ledger.read(graph.name(*job)).is_ordered) break;
      remember_orders(*job);
    }
  }
}

}  // namespace stint::daemon
