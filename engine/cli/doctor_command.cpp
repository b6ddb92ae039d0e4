#include "base/error.hpp"
#include "base/names.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/reading.hpp"
#include "engine/ops/machines.hpp"
#include "engine/report/table.hpp"
#include "engine/runner/doctor/doctor.hpp"

namespace stint::cli {
namespace {

struct DoctorArguments {
  std::string folder = ".";
  std::string workflow;
  std::string platform;
  doctor::Visit visit;
  bool as_json = false;
};

// The first Slurm job of the platform tells what a test job must ask for.
std::string examine_platform(const DoctorArguments& arguments, doctor::Visit visit) {
  const WorkflowArguments files{arguments.workflow};
  Reading reading(files, Reading::Purpose::run);
  const auto campaign = reading.campaign(reading.source());
  reading.show_problems();
  for (std::size_t section = 0; section < campaign->workflow.sections.size(); ++section) {
    const JobId job = campaign->graph.section_begin(section);
    if (job == campaign->graph.section_end(section)) continue;
    const auto& platform = campaign->platform_of(job);
    if (arguments.platform.empty() ? !platform.is_slurm : platform.name != upper(arguments.platform)) continue;
    const auto asked = campaign->submission(job).request.components.at(0);
    if (visit.partition.empty()) visit.partition = asked.partition;
    if (visit.account.empty()) visit.account = asked.account;
    visit.cluster = platform.cluster;
    const auto site = campaign->site_of(job);
    if (site == kHere) return doctor::examine_call(visit.text());
    visit.folder = campaign->sites[site].layout.root;
    return ops::Machines(*campaign).run_runner(site, "examine", visit.text());
  }
  throw UserError("no job of {} runs on {}. Give --platform a name under its PLATFORMS.", arguments.workflow,
                  arguments.platform.empty() ? "Slurm" : arguments.platform);
}

int examine(const DoctorArguments& arguments) {
  if (!std::filesystem::is_directory(arguments.folder))
    throw UserError("{} is no folder. Name the one that will hold your run directories.", arguments.folder);
  if (arguments.workflow.empty() && !arguments.platform.empty())
    throw UserError("--platform needs the --workflow that defines it.");
  auto visit = arguments.visit;
  visit.folder = arguments.folder;
  const auto text =
      arguments.workflow.empty() ? doctor::examine_call(visit.text()) : examine_platform(arguments, visit);
  const auto found = doctor::findings_in(text);
  std::vector<Strings> rows;
  for (const auto& finding : found) {
    rows.push_back({std::string(doctor::kLevelNames[index_of(finding.level)]), finding.topic, finding.text});
    if (!finding.remedy.empty()) rows.push_back({"", "", finding.remedy});
  }
  fmt::print("{}", arguments.as_json ? text : report::format_table(rows));
  return std::ranges::count(found, doctor::Finding::Level::problem, &doctor::Finding::level) > 0 ? kWorkFailed : kDone;
}

}  // namespace

void add_doctor_command(Command& stint) {
  auto command = stint.add("doctor", "Check a site, and say what to set",
                           "It looks at Slurm, its limits, the file system, rsync and the clocks, and exits 1 if it "
                           "finds a problem.\nExample: stint doctor /scratch/me --job");
  auto& arguments = command.does<DoctorArguments>(examine);
  command.optional_argument("DIR", arguments.folder, "Where your run directories will be (default: here)")
      .flag("--job", arguments.visit.submits, "Also check two compute nodes, with one job of a minute")
      .option("--partition", "NAME", arguments.visit.partition, "For that job")
      .option("--account", "NAME", arguments.visit.account, "For that job")
      .option("--workflow", "WORKFLOW", arguments.workflow,
              "Check the machine of this workflow's Slurm jobs, also over SSH")
      .option("--platform", "NAME", arguments.platform, "Which of its platforms, if not the first")
      .json_flag(arguments.as_json);
}

}  // namespace stint::cli
