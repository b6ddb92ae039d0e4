#include "engine/ops/reload.hpp"

#include "base/names.hpp"
#include "engine/campaign/environment.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/daemon/requests.hpp"
#include "engine/ops/folder_claims.hpp"
#include "engine/ops/request.hpp"

namespace stint::ops {
namespace {

using graph::JobId;
using plan::JobState;

// With these changed, a finished job's name would stand for other work, or its files lie elsewhere.
void check_same_campaign(const workflow::Workflow& before, const workflow::Workflow& after,
                         const report::Progress& progress) {
  const auto& old = before.experiment;
  const auto& now = after.experiment;
  const auto& counts = progress.state.counts();
  const bool has_work = counts[index_of(JobState::completed)] + counts[index_of(JobState::running)] > 0;
  const char* key = before.expid != after.expid        ? "DEFAULT.EXPID"
                    : !has_work                        ? nullptr
                    : old.calendar != now.calendar     ? "EXPERIMENT.CALENDAR"
                    : old.chunk_unit != now.chunk_unit ? "EXPERIMENT.CHUNKSIZEUNIT"
                    : old.chunk_size != now.chunk_size ? "EXPERIMENT.CHUNKSIZE"
                                                       : nullptr;
  if (key == nullptr) return;
  const auto* written = after.source.tree.find(key);
  throw UserError(
      "{}: {} has changed, so finished jobs would stand for other work. Change it back, or start a new campaign with "
      "another --run-dir.",
      written != nullptr ? to_string(written->where) : after.source.workflow.string(), key);
}

void check_same_folders(const report::Progress& progress, const Campaign& after) {
  const auto& before = progress.graph;
  for (std::size_t section = 0; section < before.workflow().sections.size(); ++section) {
    JobId old = before.section_begin(section);
    while (old < before.section_end(section) && progress.state.of(old) != JobState::completed) ++old;
    const auto job = old < before.section_end(section) ? after.graph.find(before.name(old)) : std::nullopt;
    if (!job) continue;
    workflow::Diagnostics already_shown;
    workflow::Scope scope(before.workflow(), before.place(old), already_shown);
    if (const auto folder = read_job_files(scope).work_dir; folder != after.files(*job).work_dir) {
      throw UserError(
          "{} has run in {}, and its section would now work in {}. Change that back, or start a new campaign with "
          "`stint adopt`.",
          before.name(old), folder.string(), after.files(*job).work_dir.string());
    }
  }
}

// A job's records lie where it runs, under the name of that machine's first platform.
void check_same_machines(OpenRun& run, const Campaign& after) {
  if (after.sites.size() == 1 && host::list_folder(run.layout.links()).empty()) return;
  const auto before = run.campaign();
  const auto& graph = before->graph;
  for (std::size_t section = 0; section < before->workflow.sections.size(); ++section) {
    for (JobId old = graph.section_begin(section); old < graph.section_end(section); ++old) {
      const auto job =
          run.progress().state.of(old) != JobState::waiting ? after.graph.find(graph.name(old)) : std::nullopt;
      if (!job) continue;
      const auto& was = before->sites[before->site_of(old)];
      const auto& is = after.sites[after.site_of(*job)];
      if (was.name == is.name && was.layout.root == is.layout.root) break;
      throw UserError(
          "{} has its records in {}{}, and this would move its section. Change that back, or start a new campaign.",
          graph.name(old), was.layout.root.string(), was.name.empty() ? "" : " on " + was.name);
    }
  }
}

// A slot's id means another job on another cluster.
void check_same_clusters(OpenRun& run, const Campaign& after) {
  const auto slots = run.store().slots();
  const auto before = slots.empty() ? nullptr : run.campaign();
  for (const auto& slot : slots) {
    const auto old = before->graph.find(slot.first_job);
    const auto job = after.graph.find(slot.first_job);
    if (!old) continue;
    const auto& was = before->platform_of(*old);
    const auto same = std::ranges::find(after.platforms, was.name, &workflow::Platform::name);
    if ((job ? after.platform_of(*job).cluster : same != after.platforms.end() ? same->cluster : "") != was.cluster)
      throw UserError("{} has a Slurm job, and its CLUSTER would change. First: stint stop {}, and let its jobs end.",
                      slot.first_job, run.shown());
  }
}

std::vector<JobId> jobs_redone(const report::Progress& progress, const graph::Graph& after,
                               const graph::Difference& difference) {
  const auto has_work = [&](std::optional<JobId> old) {
    return old && (progress.state.of(*old) == JobState::completed || progress.state.of(*old) == JobState::running);
  };
  std::vector<JobId> roots;
  for (const JobId old : difference.with_new_parent) {
    if (const auto job = has_work(old) ? after.find(progress.graph.name(old)) : std::nullopt) roots.push_back(*job);
  }
  auto redone = after.with_descendants(roots);
  std::erase_if(redone, [&](JobId job) { return !has_work(progress.graph.find(after.name(job))); });
  return redone;
}

}  // namespace

Reload::Reload(OpenRun& run, const Campaign& after, bool takes_environment)
    : run_(run), after_(after), takes_environment_(takes_environment) {
  run.require_upgraded();
  const auto& progress = run.progress();
  const auto& frozen = progress.graph.workflow().source;
  const auto& current = after.workflow.source;
  check_same_campaign(progress.graph.workflow(), after.workflow, progress);
  check_same_folders(progress, after);
  check_same_machines(run, after);
  check_same_clusters(run, after);
  if (after.graph.size() == 0)
    throw UserError("the new workflow has no jobs. To end the campaign: stint stop {}", run.shown());

  auto frozen_text = freeze(current);  // Before the comparison reads templates that are no longer used.
  changes = changes_between(frozen, current);
  project_files = changed_project_files(current, frozen);
  jobs = difference(progress.graph, after.graph);
  redone = jobs_redone(progress, after.graph, jobs);
  // The daemon checks this again, since a job may start meanwhile.
  if (const auto refusal = daemon::refusal_to_remove(progress.graph, progress.state, jobs.removed))
    throw UserError("{}", *refusal);
  inputs_.emplace(run, after, redone).check();
  if (current.workflow != frozen.workflow) changes.push_back({"WORKFLOW", frozen.workflow, current.workflow});
  if (changes.empty() && current.sets != frozen.sets)
    changes.push_back({"--set", join(frozen.sets, " "), join(current.sets, " ")});
  const auto saved = saved_environment(run.layout);
  if (saved || takes_environment) variables = differing_variables(saved.value_or(Strings{}), lasting_variables());
  // Only the names, since a value may be a secret.
  if (takes_environment && !variables.empty())
    changes.push_back({"environment", "the campaign's", "this shell's " + join(variables, " ")});
  request_ = {.verb = journal::Verb::reload,
              .jobs = names_of(progress.graph, jobs.with_new_parent),
              .frozen = std::move(frozen_text),
              .revision = frozen.revision,
              .removed = names_of(progress.graph, jobs.removed),
              .staged = run.layout.root / "reloading" / host::random_hex(8),
              .project_dir = current.project_dir,
              .project_files = {project_files.begin(), project_files.end()}};
}

journal::Answer Reload::apply(const std::string& what) {
  request_.why = what;
  claim_folders(after_, Claiming::with_files);
  if (inputs_) inputs_->bring();
  copy_project_files(after_.workflow.source, project_files, request_.staged);
  // Save the environment before sending the request, since the daemon reads it while applying that.
  const auto replaced = takes_environment_ ? saved_environment(run_.layout) : std::nullopt;
  if (takes_environment_) save_environment(run_.layout, lasting_variables());
  // Undo only on a refusal. A request that is left waiting throws a Failure, and still needs the staged files.
  try {
    auto answer = send(run_, request_);
    std::filesystem::remove_all(request_.staged);
    return answer;
  } catch (const UserError&) {
    if (replaced) save_environment(run_.layout, *replaced);
    std::filesystem::remove_all(request_.staged);
    throw;
  }
}

}  // namespace stint::ops
