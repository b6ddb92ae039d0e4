#include "engine/campaign/preflight.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "engine/campaign/sample_pack.hpp"
#include "engine/journal/inputs.hpp"
#include "host/machine.hpp"

namespace stint {
namespace {

const slurm::Partition* partition_of(const slurm::Request& request, const std::vector<slurm::Partition>& partitions) {
  const auto& name = request.components.front().partition;
  const auto found = std::ranges::find_if(partitions, [&](const slurm::Partition& candidate) {
    return name.empty() ? candidate.is_default : candidate.name == name;
  });
  return found != partitions.end() ? &*found : nullptr;
}

void check_time_limit(const Campaign& campaign, JobId job, const slurm::Request& request, bool is_pack,
                      const slurm::Partition* partition, workflow::Diagnostics& diagnostics) {
  const auto& asked = request.components.front();
  const auto limit = partition == nullptr ? std::nullopt : partition->max_seconds;
  if (!limit || request.seconds <= *limit) return;
  workflow::Scope scope(campaign.workflow, campaign.graph.place(job), diagnostics);
  const auto* written = scope.setting("WALLCLOCK");
  // A QOS may lift the limit, and a site's filter or a directive may choose another partition.
  const bool is_certain = asked.qos.empty() && asked.own_lines.empty() && asked.reservation.empty() &&
                          host::environment_value("SBATCH_QOS").empty() &&
                          host::environment_value("SBATCH_PARTITION").empty();
  diagnostics.add(is_certain ? workflow::Severity::error : workflow::Severity::warning,
                  written != nullptr ? written->where : scope.section.keys->key_where,
                  "{} asks for {}, but the partition {} allows {}, so Slurm would queue it for ever.{}",
                  (is_pack ? "a pack of " : "") + scope.section.name, clock_duration(request.seconds), partition->name,
                  clock_duration(*limit), is_pack ? kSmallerPacks : " Set a shorter WALLCLOCK.");
}

void ask_slurm_about_sections(const Campaign& campaign, host::Host& host, workflow::Diagnostics& diagnostics,
                              std::size_t site) {
  std::map<std::string, std::vector<slurm::Partition>> partitions;  // By cluster.
  std::set<std::string> asked;
  std::set<std::string> refusals;
  // False if Slurm cannot say.
  const auto ask = [&](JobId job, slurm::Submission submission, bool is_pack) {
    const auto& section = campaign.workflow.sections[campaign.graph.section_of(job)];
    submission.argv = {"true"};
    submission.log = "/dev/null";
    if (!asked.insert(directives(submission.request) + submission.setup + submission.cluster).second) return true;
    slurm::Client client(host, submission.cluster);
    auto reply = client.test(submission);
    if (is_pack) reply.remedy += kSmallerPacks;
    if (reply.answer == slurm::Answer::refused) {
      if (refusals.insert(reply.message).second) diagnostics.add(refusal(campaign, job, reply));
      return true;
    }
    if (reply.answer != slurm::Answer::accepted && !reply.needs_person()) {
      diagnostics.warn(section.keys->key_where, "Slurm cannot check {} now: {}", section.name, reply.message);
      return false;
    }
    if (!partitions.contains(submission.cluster)) partitions[submission.cluster] = client.partitions();
    const auto* partition = partition_of(submission.request, partitions[submission.cluster]);
    const bool is_down =
        partition != nullptr && !partition->is_up && host::environment_value("SBATCH_PARTITION").empty();
    if (is_down || reply.needs_person())
      diagnostics.add(workflow::Severity::waits, section.keys->key_where,
                      "{} cannot start until the site or you change something: {}.", section.name,
                      is_down ? fmt::format("the partition {} is down", partition->name) : reply.message);
    check_time_limit(campaign, job, submission.request, is_pack, partition, diagnostics);
    return true;
  };
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const JobId first = campaign.graph.section_begin(section);
    const JobId last = campaign.graph.section_end(section) - 1;
    if (first == last + 1 || !campaign.platform_of(last).is_slurm || campaign.site_of(last) != site) continue;
    if (!ask(last, campaign.submission(last), false)) return;
    if (campaign.wrapper_of(first) != nullptr && !ask(first, sample_pack(campaign, first).submission, true)) return;
  }
}

}  // namespace

workflow::Diagnostic refusal(const Campaign& campaign, JobId job, const slurm::SubmitReply& reply) {
  workflow::Diagnostics unused;
  workflow::Scope scope(campaign.workflow, campaign.graph.place(job), unused);
  const auto key = reply.key_to_blame();
  const auto* written = key.empty() ? nullptr : scope.setting(key);
  const auto where = written != nullptr ? written->where : scope.section.keys->key_where;
  return {workflow::Severity::error, where,
          fmt::format("Slurm refuses {}: \"{}\". {}", scope.section.name, reply.message, reply.remedy)};
}

void require_slurm(const Campaign& campaign) {
  for (const char* command : {"sbatch", "squeue", "scancel"}) {
    if (!campaign.uses_slurm(kHere) || host::find_program(command)) continue;
    throw UserError(
        "this workflow runs on Slurm, but {} is not on PATH. Run stint on a login node or load the site's Slurm "
        "module; to try things out, start a private Slurm with: eval \"$(stint sandbox up)\"",
        command);
  }
}

void look_for_inputs(const Campaign& campaign, host::Host& host, workflow::Diagnostics& diagnostics, std::size_t site) {
  constexpr JobId kMostJobs = 2000;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const JobId first = campaign.graph.section_begin(section);
    const JobId end = std::min(campaign.graph.section_end(section), first + kMostJobs);
    std::set<std::filesystem::path> seen;
    std::vector<journal::Needs> needs;
    for (JobId job = first; job < end && campaign.declares(job).inputs && campaign.site_of(job) == site; ++job) {
      auto files = campaign.files(job);
      std::erase_if(files.rules.inputs, [&](const std::string& glob) {
        const auto path = files.work_dir / glob;
        return path_below(path, files.log_dir.parent_path()) || path_below(path, campaign.layout.root) ||
               !seen.insert(path).second;
      });
      needs.push_back({files.work_dir, std::move(files.rules)});
    }
    const auto missing = journal::missing_inputs(host, needs);
    const auto found = std::ranges::find_if_not(missing, &std::string::empty);
    if (found == missing.end()) continue;
    diagnostics.warn(campaign.workflow.sections[section].keys->get("SEAL.INPUTS")->key_where,
                     "{} would not be submitted: {}. Provide that before its turn comes.",
                     campaign.graph.name(first + static_cast<JobId>(found - missing.begin())), *found);
  }
}

void check_site(const Campaign& campaign, host::Host& host, workflow::Diagnostics& diagnostics, std::size_t site) {
  ask_slurm_about_sections(campaign, host, diagnostics, site);
  look_for_inputs(campaign, host, diagnostics, site);
}

}  // namespace stint
