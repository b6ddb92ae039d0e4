#include "base/error.hpp"
#include "base/json.hpp"
#include "base/names.hpp"
#include "base/paths.hpp"
#include "engine/cli/commands.hpp"
#include "engine/cli/doctor.hpp"
#include "engine/report/table.hpp"
#include "host/machine.hpp"

namespace stint::cli {
namespace {

constexpr const char* kLevelNames[] = {"ok", "note", "problem"};

struct DoctorArguments {
  std::string folder = ".";
  std::string partition;
  std::string account;
  bool submits = false;
  bool as_json = false;
};

bool is_problem(const Finding& finding) { return finding.level == Finding::Level::problem; }

Findings examine(const DoctorArguments& arguments) {
  Findings found;
  check_slurm(found);
  const bool has_slurm = std::ranges::none_of(found, is_problem);
  const auto scratch = real_path(arguments.folder) / (".stint-doctor-" + host::random_hex(8));
  try {
    host::make_folder(scratch);
    check_file_system(scratch, found);
    if (arguments.submits && has_slurm) check_compute_node(scratch, arguments.partition, arguments.account, found);
  } catch (const Failure& error) {
    found.push_back({Finding::Level::problem, "file system", error.what(), "Name a folder that you may write in."});
  }
  std::error_code never_made;
  std::filesystem::remove_all(scratch, never_made);
  check_login_node(found);
  return found;
}

int doctor(const DoctorArguments& arguments) {
  if (!std::filesystem::is_directory(arguments.folder))
    throw UserError("{} is no folder. Name the one that will hold your run directories.", arguments.folder);
  const auto found = examine(arguments);
  auto json = Json::array();
  std::vector<Strings> rows;
  for (const auto& finding : found) {
    const auto* level = kLevelNames[index_of(finding.level)];
    json.push_back({{"level", level}, {"topic", finding.topic}, {"text", finding.text}, {"remedy", finding.remedy}});
    rows.push_back({level, finding.topic, finding.text});
    if (!finding.remedy.empty()) rows.push_back({"", "", finding.remedy});
  }
  fmt::print("{}", arguments.as_json ? dump_output(json) : report::format_table(rows));
  return std::ranges::any_of(found, is_problem) ? kWorkFailed : kDone;
}

}  // namespace

void add_doctor_command(Command& stint) {
  auto command = stint.add("doctor", "Check a site, and say what to set",
                           "It looks at Slurm, its limits, the file system, rsync and the clocks, and exits 1 if it "
                           "finds a problem.\nExample: stint doctor /scratch/me --job");
  auto& arguments = command.does<DoctorArguments>(doctor);
  command.optional_argument("DIR", arguments.folder, "Where your run directories will be (default: here)")
      .flag("--job", arguments.submits, "Also check a compute node, with one job of a minute")
      .option("--partition", "NAME", arguments.partition, "For that job")
      .option("--account", "NAME", arguments.account, "For that job")
      .json_flag(arguments.as_json);
}

}  // namespace stint::cli
