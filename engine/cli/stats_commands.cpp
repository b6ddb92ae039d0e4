// The commands that account for a campaign.
#include <fstream>

#include "engine/cli/commands.hpp"
#include "engine/cli/run_arguments.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/report/provenance.hpp"
#include "engine/report/scaling.hpp"
#include "engine/report/stats_formats.hpp"
#include "host/privacy.hpp"

namespace stint::cli {
namespace {

namespace fs = std::filesystem;

struct StatsArguments {
  std::string run;
  std::string by;
  std::string format;
  bool as_json = false;
  bool scaling = false;
  std::string output;
};

int stats(const StatsArguments& arguments) {
  using report::Breakdown;
  OpenRun run(arguments.run);
  const report::Timesheet sheet(run.graph(), run.store(), run.layout);
  const bool as_json = arguments.as_json || arguments.format == "json";
  if (arguments.scaling) {
    const auto studies = compute_scaling(sheet, run.progress());
    print_now(as_json                     ? dump_output(scaling_json(studies))
              : arguments.format == "csv" ? scaling_csv(studies)
                                          : scaling_text(studies));
    return kDone;
  }
  auto found = compute_stats(sheet, run.progress(), report::section_edges(run.graph()));
  found.remedied = report::read_remedied(run.store());
  const auto by = arguments.by.empty()       ? Breakdown::both
                  : arguments.by == "member" ? Breakdown::member
                                             : Breakdown::section;
  print_now(as_json                     ? dump_output(stats_json(found, by))
            : arguments.format == "csv" ? stats_csv(found, by)
                                        : stats_text(found, by));
  return kDone;
}

void write_crate_to(const fs::path& folder, OpenRun& run) {
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder)))
    throw UserError("{} is in use. Give --output a new or empty folder.", folder.string());
  const auto status = run.status();
  // A template may hold a secret that stint cannot know for one.
  host::make_private_folder(folder);
  // Without its metadata a folder is no crate, so one that is cut short is not mistaken for whole.
  const auto draft = folder / "ro-crate-metadata.json.part";
  std::ofstream metadata(draft, std::ios::binary);
  const auto add_file = [&](const fs::path& name, std::string_view content) {
    host::write_private_file(folder / name, content);
  };
  write_crate(run.store(), run.layout, status, {[&](std::string_view text) { metadata << text; }, add_file});
  metadata.close();
  if (!metadata) throw Failure("{} could not be written. Is the disk or quota full?", draft.string());
  fs::rename(draft, folder / "ro-crate-metadata.json");
  fmt::print(stderr, "stint: wrote the crate {}\n", folder.string());
}

int provenance(const StatsArguments& arguments) {
  OpenRun run(arguments.run);
  run.require_upgraded();
  if (arguments.output.empty()) {
    write_crate(run.store(), run.layout, run.status(), {[](std::string_view text) { fmt::print("{}", text); }});
  } else {
    write_crate_to(fs::absolute(arguments.output), run);
  }
  return kDone;
}

}  // namespace

void add_stats_commands(Command& stint) {
  auto command = stint.add("stats", "Show a campaign's speed, cost, losses and queue wait, and suggest wall times",
                           "SYPD is simulated years per day of running, and ASYPD per day that has passed. CH/YEAR is "
                           "core-hours per simulated year.\nExample: stint stats decadal-run --by member --format csv");
  auto& counting = command.does<StatsArguments>(stats);
  command.argument("RUN", counting.run, "The run directory")
      .choice("--by", {"section", "member"}, counting.by, "Only by section, or only by member")
      .choice("--format", {"text", "csv", "json"}, counting.format, "text (default), csv or json")
      .flag("--scaling", counting.scaling, "Show speed-up against cost by number of cores, and fit Amdahl's law")
      .json_flag(counting.as_json)
      .exclusive("--scaling", "--by")
      .exclusive("--json", "--format");

  command = stint.add("provenance", "Export every attempt, script and sealed hash as a Workflow Run RO-Crate",
                      "Without --output it prints ro-crate-metadata.json. It reads no data file.\nExample: stint "
                      "provenance decadal-run --output decadal-crate");
  auto& exporting = command.does<StatsArguments>(provenance);
  command.argument("RUN", exporting.run, "The run directory")
      .option("--output", "DIR", exporting.output,
              "Write the crate, with the workflow and the scripts, to a new folder");
}

}  // namespace stint::cli
