#include "engine/campaign/orders.hpp"

#include <algorithm>

#include "engine/campaign/archive_order.hpp"
#include "engine/campaign/branches.hpp"
#include "engine/campaign/overlaps.hpp"
#include "engine/campaign/readers.hpp"
#include "engine/workflow/settings/decisions.hpp"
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
  if (state.chain_ends.empty() || graph.place(job).chunk != graph::Place::kNone) return parents;
  // After a met UNTIL, a job without a chunk builds on the last chunk that ran, not on the last that was planned.
  for (auto& link : parents) {
    const auto own = graph.place(link.job);
    const auto is_of_chain = [&](JobId other) {
      return graph.place(other).date == own.date && graph.place(other).member == own.member;
    };
    while (state.chain_ends.is_past_end(campaign.workflow.experiment, graph.place(link.job)) &&
           link.job > graph.section_begin(own.section) && is_of_chain(link.job - 1))
      --link.job;
  }
  std::ranges::sort(parents, {}, &graph::Link::job);
  parents.erase(std::ranges::unique(parents, {}, &graph::Link::job).begin(), parents.end());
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
  // Each job looks this many jobs back for restarts to delete. One that a reader needs for longer than that stays.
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

// Tells the script which parents have completed, and returns the others. Throws if too few have.
Strings count_quorum(const Campaign& campaign, const plan::State& state, JobId job, workflow::Scope& scope) {
  const auto& graph = campaign.graph;
  const auto& experiment = campaign.workflow.experiment;
  std::map<std::pair<std::size_t, std::uint32_t>, std::pair<std::int64_t, std::int64_t>> counts;  // Completed, and all.
  Strings completed;
  Strings left_out;
  std::map<int, bool> is_whole;  // By member.
  for (const auto& parent : graph.parents(job)) {
    const auto place = graph.place(parent.job);
    if (!graph.condition(parent).quorum.is_set() || state.chain_ends.is_past_end(experiment, place)) continue;
    const bool has_completed = state.of(parent.job) == JobState::completed;
    auto& [done, all] = counts[{place.section, parent.condition}];
    done += has_completed ? 1 : 0;
    ++all;
    (has_completed ? completed : left_out).push_back(graph.name(parent.job));
    if (place.member != graph::Place::kNone) is_whole.try_emplace(place.member, true).first->second &= has_completed;
  }
  for (const auto& [key, count] : counts) {
    const auto needed = graph.condition({0, key.second}).quorum.of(count.second);
    if (count.first < needed)
      throw UserError(
          "its QUORUM needs {} of {}, and only {} of {} have completed; {} has not. Mend enough of them, and `stint "
          "retry` those and this job.",
          count_of(needed, "job"), campaign.workflow.sections[key.first].name, count.first, count.second,
          left_out.empty() ? "a chain that UNTIL has ended" : left_out.front());
  }
  Strings members;
  for (const auto& [member, is_in] : is_whole) {
    if (is_in) members.push_back(experiment.members[static_cast<std::size_t>(member)]);
  }
  scope.decided["QUORUM_MEMBERS"] = join(members, " ");
  scope.decided["QUORUM_JOBS"] = join(completed, " ");
  return left_out;
}

std::vector<journal::Text> texts_of(const workflow::Script& script, const std::filesystem::path& log_dir) {
  std::vector<journal::Text> texts;
  for (const auto& extra : script.additional_files) texts.push_back({log_dir / extra.name, pieces_of(extra.text)});
  return texts;
}

// Each has its script filled already, so that it needs no daemon.
std::vector<journal::Remedy> remedies_of(workflow::Scope& scope, const std::filesystem::path& log_dir) {
  std::vector<journal::Remedy> remedies;
  for (const auto& rule : read_remedies(scope)) {
    auto& remedy = remedies.emplace_back(journal::Remedy{rule.match, rule.tries, rule.command});
    if (rule.values.empty()) continue;
    workflow::Scope remedied(scope.workflow, scope.place, scope.diagnostics, workflow::LateFiles::required);
    remedied.decided = scope.decided;
    overrule_with(rule, remedied);
    const auto script = read_script(remedied);
    for (const auto* value : rule.values) remedy.values.push_back(value->key + "=" + template_text(*value));
    remedy.script = pieces_of(script.text());
    remedy.additional_files = texts_of(script, log_dir);
  }
  return remedies;
}

// Whether a reload has changed an UNTIL that a parent had met, so that the chain goes on with this job after all.
bool outlives_until(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger, JobId job) {
  return campaign.workflow.source.revision > 0 &&
         std::ranges::any_of(campaign.graph.direct_parents(job), [&](const graph::Link& parent) {
           const auto seal = state.of(parent.job) == JobState::completed ? ledger.seal(campaign.graph.name(parent.job))
                                                                         : std::nullopt;
           return seal && !seal->decided.until.empty() && seal->decided.until != campaign.until(parent.job);
         });
}

}  // namespace

journal::Order make_order(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger, JobId job) {
  const auto& graph = campaign.graph;
  const auto& lanes = campaign.lanes();
  workflow::Diagnostics diagnostics;
  workflow::Scope scope(campaign.workflow, graph.place(job), diagnostics, workflow::LateFiles::required);
  if (!state.chain_ends.empty())
    scope.decided["LAST_CHUNK"] =
        std::to_string(state.chain_ends.last_chunk(campaign.workflow.experiment, scope.place));
  auto left_out = campaign.declares(job).quorum ? count_quorum(campaign, state, job, scope) : Strings{};
  auto files = read_job_files(scope);
  const auto script = read_script(scope);
  const auto recovery = read_recovery(scope);
  read_resources(scope);
  auto setup = read_setup(scope, files.work_dir);
  auto remedies = remedies_of(scope, files.log_dir);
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
  order.additional_files = texts_of(script, files.log_dir);
  if (campaign.rules.sections[scope.place.section].is_pooled()) order.pool = campaign.wrapper_of(job)->name;
  order.until = campaign.until(job);
  order.outlives_until = outlives_until(campaign, state, ledger, job);
  order.may_resubmit = !campaign.rules.budget_core_ms;  // Only the daemon knows what has been spent.
  order.remedies = std::move(remedies);
  order.decided.left_out = std::move(left_out);
  if (const auto branch = read_branch(scope)) order.decided.branch = look_up_branch(campaign, *branch);
  if (const auto own = campaign.workflow.settings.find(order.job); own != campaign.workflow.settings.end()) {
    for (const auto& [key, setting] : own->second) order.decided.settings.push_back(setting->sentence());
  }
  if (files.archive) order.archive = make_archive_order(campaign, state, job, *files.archive);
  if (const auto keep = static_cast<JobId>(files.keep);
      job - lanes.lane_of(job) >= keep && !campaign.starts_from_staged_files(job - keep))
    order.expired = graph.name(job - keep);
  if (!order.files.consumes.empty()) order.makers = names_in_order(graph, state, makers_of(campaign, job));
  if (files.retention) add_retention(campaign, state, ledger, job, *files.retention, order);
  add_parents(campaign, state, ledger, job, order);
  if (order.files.has_files()) order.rivals = campaign.overlaps().rivals_of(job, state);
  // A job that only archives needs no guards: it checks each copy against its seal, and its own purge removes inputs.
  if (order.archive && order.script.empty()) order.guards.clear();
  return order;
}

}  // namespace stint
