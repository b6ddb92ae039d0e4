#include "engine/campaign/orders.hpp"

#include <algorithm>

#include "engine/campaign/archive_order.hpp"
#include "engine/campaign/overlaps.hpp"
#include "engine/campaign/readers.hpp"
#include "engine/workflow/settings/resources.hpp"
#include "engine/workflow/settings/setup_settings.hpp"
#include "engine/workflow/settings/values.hpp"
#include "engine/workflow/templates/script.hpp"

namespace stint {
namespace {

using plan::JobState;

Strings pieces_of(const std::string& text) { return split(text, workflow::kFailCountMark); }

// Those behind a barrier are too many to list, so once it is passed only their files count.
std::vector<graph::Link> parents_that_matter(const Campaign& campaign, const plan::State& state, JobId job) {
  const auto& graph = campaign.graph;
  std::vector<graph::Link> parents(graph.direct_parents(job).begin(), graph.direct_parents(job).end());
  for (const auto& barrier : graph.barriers_before(job)) {
    const auto behind = graph.links_before(barrier.job);
    const auto& declared = campaign.declares(behind.front().job);
    if (state.unmet(barrier.job) > 0 || declared.files() || declared.consumes)
      parents.insert(parents.end(), behind.begin(), behind.end());
  }
  return parents;
}

void add_parents(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger, JobId job,
                 journal::Order& order) {
  const auto& graph = campaign.graph;
  const auto previous = campaign.lanes().previous(job);
  std::map<plan::State::Rank, journal::Guard> guards;
  const auto parents = parents_that_matter(campaign, state, job);
  const bool lists_all = graph.parents(job).size() <= kMostListed;
  for (const auto& link : parents) {
    const bool is_completed = state.of(link.job) == JobState::completed;
    if (!is_completed && (link.condition != 0 || state.of(link.job) == JobState::skipped)) continue;
    if (is_completed && campaign.site_of(link.job) != campaign.site_of(job)) {
      const auto name = graph.name(link.job);
      if (const auto seal = lists_all ? ledger.seal(name) : std::nullopt)
        order.far_parents.push_back({name, seal->digest});
      continue;
    }
    auto guard = guard_of(campaign, job, link.job);
    guard.job = graph.name(link.job);
    // After a rerun or a reload, its own section's outputs may be in the archive. Guarding them has the job wait.
    guard.outputs = guard.outputs || (is_completed && campaign.declares(link.job).outputs && campaign.archives() &&
                                      campaign.declares(job).reads && ledger.lacks_purged_files(guard.job));
    const bool is_guarded = guard.outputs || guard.restarts;
    if (is_guarded || !is_completed || lists_all || campaign.declares(link.job).consumes)
      order.parents.push_back(guard.job);
    if (is_guarded) guards[state.rank(link.job)] = std::move(guard);
  }
  if (previous && campaign.declares(job).files() && state.of(*previous) != JobState::skipped) {
    auto& guard = guards[state.rank(*previous)];
    guard.job = graph.name(*previous);
    guard.restarts = campaign.declares(job).restarts;
    guard.is_previous = true;
    if (std::ranges::find(order.parents, guard.job) == order.parents.end()) order.parents.push_back(guard.job);
  }
  for (auto& [rank, guard] : guards) order.guards.push_back(std::move(guard));
}

Strings names_in_order(const graph::Graph& graph, const plan::State& state, std::vector<JobId> jobs) {
  std::ranges::sort(jobs, {}, [&](JobId job) { return state.rank(job); });
  Strings names;
  for (const JobId job : jobs) names.push_back(graph.name(job));
  return names;
}

void add_retention(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger, JobId job,
                   const workflow::Retention& retention, journal::Order& order) {
  // Restarts that a reader holds up for longer than this stay.
  constexpr int kMostOutdated = 64;
  const auto& graph = campaign.graph;
  int age = 1;
  for (auto earlier = campaign.lanes().previous(job); earlier && age < retention.last + kMostOutdated;
       earlier = campaign.lanes().previous(*earlier), ++age) {
    const auto place = graph.place(*earlier);
    const auto name = graph.name(*earlier);
    const bool ends_chunk = place.split == graph::Place::kNone || place.split == place.splits;
    if (age < retention.last || (retention.every > 0 && ends_chunk && place.chunk % retention.every == 0)) {
      order.retained.push_back(name);
      continue;
    }
    if (ledger.read(name).is_freed) continue;
    // A job that waits for the whole chain gets what is retained.
    auto readers = near_readers_of(campaign, *earlier);
    std::erase_if(readers, [&](JobId reader) {
      return graph.place(reader).chunk == graph::Place::kNone && graph.descends(reader, campaign.lanes().last_of(job));
    });
    order.outdated.push_back({name, names_to_await(campaign, state, job, readers)});
  }
}

}  // namespace

journal::Order make_order(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger, JobId job) {
  const auto& graph = campaign.graph;
  const auto& lanes = campaign.lanes();
  workflow::Diagnostics diagnostics;
  workflow::Scope scope(campaign.workflow, graph.place(job), diagnostics, workflow::LateFiles::required);
  auto files = read_job_files(scope);
  const auto script = read_script(scope);
  const auto recovery = read_recovery(scope);
  read_resources(scope);
  auto setup = read_setup(scope, files.work_dir);
  for (const auto& found : diagnostics.all()) {
    const bool is_error = found.severity > workflow::Severity::doubtful ||
                          (found.severity == workflow::Severity::doubtful && !campaign.workflow.is_autosubmit);
    if (is_error) throw UserError("{}: {}", to_string(found.where), found.message);
  }

  journal::Order order{.job = graph.name(job),
                       .next = lanes.next(job) ? graph.name(job + 1) : "",
                       .lane = graph.name(lanes.lane_of(job)),
                       .starts_chain = lanes.next(job) && !lanes.previous(job),
                       .is_per_chunk = graph.place(job).chunk != graph::Place::kNone,
                       .budget = campaign.budget(job),
                       .interpreter = words(script.interpreter),
                       .root_dir = files.root_dir,
                       .work_dir = files.work_dir,
                       .aside_dir = files.aside_dir,
                       .files = std::move(files.rules),
                       .setup = std::move(setup),
                       .share = campaign.wrapper_of(job) != nullptr ? campaign.share(job) : journal::Share{},
                       .chunk = std::max(graph.place(job).chunk, 1),
                       .stall_seconds = recovery.stall_seconds,
                       .grace_seconds = recovery.grace_seconds,
                       .warn_seconds = recovery.warn_seconds};
  order.trial = campaign.workflow.source.trial;
  order.name = fmt::format("{}_{}", campaign.workflow.expid, order.job);
  const auto stem = (files.log_dir / order.name).string();
  order.step_prefix = stem + "_CHECKPOINT_";
  if (campaign.workflow.is_autosubmit) {
    order.autosubmit_stem = stem;
  } else if (const auto& written = scope.script_request().job_name) {
    order.name = read_text(scope.filled(&*written), diagnostics).value_or(order.name);
  }
  if (!script.body.empty()) order.script = pieces_of(script.text());
  for (const auto& extra : script.additional_files)
    order.additional_files.push_back({files.log_dir / extra.name, pieces_of(extra.text)});
  if (files.archive) order.archive = make_archive_order(campaign, state, job, *files.archive);
  if (const auto keep = static_cast<JobId>(files.keep);
      job - lanes.lane_of(job) >= keep && !campaign.starts_from_staged_files(job - keep))
    order.expired = graph.name(job - keep);
  if (!order.files.consumes.empty()) order.makers = names_in_order(graph, state, makers_of(campaign, job));
  if (files.retention) add_retention(campaign, state, ledger, job, *files.retention, order);
  add_parents(campaign, state, ledger, job, order);
  if (order.files.has_files()) order.rivals = campaign.overlaps().rivals_of(job, state);
  // An archive holds each copy against its seal, and must not miss what it has purged.
  if (order.archive && order.script.empty()) order.guards.clear();
  return order;
}

}  // namespace stint
