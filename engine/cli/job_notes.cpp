#include "engine/cli/job_notes.hpp"

#include "base/names.hpp"
#include "engine/campaign/sample_pack.hpp"
#include "engine/workflow/settings/setup_settings.hpp"

namespace stint::cli {
namespace {

std::string file_notes(const workflow::JobFiles& files) {
  auto text = fmt::format("# starts in {}\n", files.work_dir.string());
  const auto& rules = files.rules;
  const std::pair<const char*, const Strings*> lists[] = {{"needs", &rules.inputs},
                                                          {"consumes", &rules.consumes},
                                                          {"seals the restart", &rules.restarts},
                                                          {"seals the output", &rules.outputs},
                                                          {"seals the state", &rules.state},
                                                          {"resumes from", &rules.checkpoints.globs},
                                                          {"watches", &rules.watched}};
  for (const auto& [verb, globs] : lists) {
    for (const auto& glob : *globs) {
      const auto [count, is_optional] = rules.expected.contains(glob) ? rules.expected.at(glob) : Expected{};
      text += fmt::format("# {} {}{}{}\n", verb, glob, count > 0 ? ", " + count_of(count, "file") : "",
                          is_optional ? ", if there is any" : "");
    }
  }
  if (const auto& retention = files.retention) {
    text += fmt::format("# deletes older restarts than the last {}{}\n", retention->last,
                        retention->every > 0 ? fmt::format(", but for multiples of {}", retention->every) : "");
  }
  if (const auto& archive = files.archive) {
    text += fmt::format("# archives {} to {}{}\n", archive->from.string(), archive->to.string(),
                        archive->purge ? ", and purges what is proven" : "");
  }
  return text;
}

std::string setup_notes(const JobSetup& setup) {
  Strings lines;
  for (const auto& stripe : setup.stripes) lines.push_back(join(setstripe_command(stripe), " "));
  if (!setup.modules.empty()) lines.emplace_back("module purge");
  for (const auto& name : setup.modules) lines.push_back("module load " + name);
  if (!setup.spack.empty()) lines.push_back("spack env activate " + setup.spack);
  for (const auto& variable : setup.variables) lines.push_back("export " + variable);
  if (setup.sets_threads_by_rank) lines.emplace_back("gives each rank the OMP_NUM_THREADS of its --cpus-per-task");
  if (setup.records_binding) lines.emplace_back("records the CPUs of each rank");
  if (!setup.profiler.empty())
    lines.emplace_back(setup.profiler == "perf" ? "runs under perf stat" : "runs under Darshan");
  if (setup.has_local_scratch)
    lines.emplace_back("has $STINT_SCRATCH in each node's $TMPDIR, and brings it back as one tar");
  std::string text;
  for (const auto& line : lines) text += "# " + replace_all(line, "\n", " ") + "\n";
  return text;
}

std::string queue_notes(const Campaign& campaign, graph::JobId job) {
  const auto& rules = campaign.rules.sections[campaign.graph.section_of(job)];
  if (rules.concurrency)
    return fmt::format("# waits its turn with afterany, so that {} of its section run at once\n", *rules.concurrency);
  if (rules.wrapper == nullptr) return {};
  const auto sample = sample_pack(campaign, job);
  auto text = rules.is_pooled()
                  ? fmt::format("# is in the pool {}, whose largest allocation asks for:\n", rules.wrapper->name)
                  : fmt::format("# is in the {} wrapper {}; a pack that starts with it has up to {}, and asks for:\n",
                                workflow::kWrapperTypeNames[index_of(rules.wrapper->type)], rules.wrapper->name,
                                count_of(sample.jobs, "job"));
  for (const auto& line : words(directives(sample.submission.request), "\n"))
    text += "#   " + replace_all(line, "#SBATCH ", "") + "\n";
  return text;
}

}  // namespace

std::string job_notes(const Campaign& campaign, graph::JobId job, workflow::Scope& scope) {
  const auto files = read_job_files(scope);
  return queue_notes(campaign, job) + file_notes(files) + setup_notes(read_setup(scope, files.work_dir));
}

}  // namespace stint::cli
