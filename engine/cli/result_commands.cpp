#include "engine/cli/result_commands.hpp"

#include "base/size.hpp"
#include "engine/cli/progress_line.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/ops/catalogue.hpp"
#include "engine/ops/trace.hpp"
#include "engine/report/jobs.hpp"
#include "engine/report/table.hpp"

namespace stint::cli {
namespace {

struct FilesArguments : SelectionArguments {
  bool as_csv = false;
};

std::string csv_cell(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  const auto text = report::csv_name(value.get<std::string>());
  return text.find_first_of(",\"\r\n") == std::string::npos ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

int list_files(const FilesArguments& arguments) {
  OpenRun run(arguments.run);
  const ops::Catalogue catalogue(run, arguments.selection);
  const Strings columns{"path", "size", "sha256", "job", "section", "date", "member", "chunk", "state", "location"};
  auto list = Json::array();
  std::vector<Strings> rows{{"JOB", "SIZE", "STATE", "LOCATION"}};
  if (arguments.as_csv) fmt::print("{}\n", join(columns, ","));
  for (const auto& holding : catalogue.holdings) {
    const auto& file = holding.file;
    const auto job = run.graph().name(holding.job);
    const std::string state(kHoldingStateNames[static_cast<std::size_t>(holding.state)]);
    auto json = report::place_json(run.graph(), holding.job);
    json.update({{"path", file.path},
                 {"size", file.size},
                 {"sha256", file.sha256},
                 {"job", job},
                 {"state", state},
                 {"location", holding.location.empty() ? Json() : Json(holding.location)}});
    if (arguments.as_csv) {
      Strings cells;
      for (const auto& column : columns) cells.push_back(csv_cell(json.at(column)));
      fmt::print("{}\n", join(cells, ","));
    } else if (arguments.as_json) {
      list.push_back(std::move(json));
    } else {
      rows.push_back({job, size_text(file.size), state,
                      printable(holding.location.empty() ? "was " + file.path : holding.location)});
    }
  }
  if (!arguments.as_csv) print_now(arguments.as_json ? dump_output(list) : report::format_table(rows));
  return kDone;
}

struct TraceArguments {
  std::string run;
  std::string file;
  bool as_json = false;
};

int trace_file(const TraceArguments& arguments) {
  OpenRun run(arguments.run);
  const auto found = ops::trace(run, arguments.file);
  print_now(arguments.as_json ? dump_output(found) : ops::trace_text(found));
  return kDone;
}

struct PurgeArguments : SelectionArguments {
  bool is_dry_run = false;
};

int purge_again(const PurgeArguments& arguments) {
  OpenRun run(arguments.run);
  ops::Catalogue catalogue(run, arguments.selection);
  Strings paths;
  std::int64_t bytes = 0;
  for (const auto* holding : catalogue.purge_again(arguments.is_dry_run)) {
    paths.push_back(holding->file.path);
    bytes += holding->file.size;
  }
  print_now(arguments.as_json ? dump_output({{"dry_run", arguments.is_dry_run}, {"files", paths}, {"bytes", bytes}})
                              : fmt::format("{} {} ({}). Those of a member with unfinished jobs stay.\n",
                                            arguments.is_dry_run ? "Would purge" : "Purged",
                                            count_of(std::ssize(paths), "restored file"), size_text(bytes)));
  return kDone;
}

Strings command_for(const CampaignAudit& arguments) {
  Strings argv{host::own_executable(), "verify"};
  const auto& chosen = arguments.selection;
  for (const auto& [option, values] : {std::pair{"section", chosen.sections},
                                       {"date", chosen.dates},
                                       {"member", chosen.members},
                                       {"chunk", chosen.chunks},
                                       {"state", chosen.states}}) {
    for (const auto& value : values) argv.push_back(fmt::format("--{}={}", option, value));
  }
  if (arguments.is_quick) argv.emplace_back("--quick");
  if (arguments.sample) argv.push_back(fmt::format("--sample={}", *arguments.sample));
  argv.insert(argv.end(), {"--", arguments.run});
  argv.insert(argv.end(), chosen.patterns.begin(), chosen.patterns.end());
  return argv;
}

}  // namespace

void CampaignAudit::add_to(Command& command) {
  SelectionArguments::add_to(command);
  command.flag("--quick", is_quick, "Go by sizes, and read no file")
      .number("--sample", sample, 1, "Read this percentage of the files, and go by size for the others")
      .exclusive("--quick", "--sample");
  batch.add_to(command);
}

void CampaignAudit::refuse_for_archive() const {
  auto others = selection;
  others.patterns.clear();
  if (is_quick || sample || batch.is_wanted || !others.is_empty())
    throw UserError("{} is no run directory, and only a campaign has jobs to select, --quick, --sample and --submit.",
                    run);
  batch.refuse_options();
}

int verify_campaign(const CampaignAudit& arguments) {
  if (arguments.sample > 100) throw UserError("--sample is a percentage. Write 1 to 100.");
  OpenRun run(arguments.run);
  if (arguments.batch.is_wanted) {
    select(run.progress(), arguments.selection);
    return arguments.batch.submit(command_for(arguments), batch_log("verify"), 4, arguments.as_json);
  }
  arguments.batch.refuse_options();
  ProgressLine line;
  const auto found = ops::Catalogue(run, arguments.selection)
                         .verify({arguments.is_quick, arguments.sample.value_or(100)}, line.printer());
  line.clear();
  if (found.earlier_jobs > 0)
    fmt::print(stderr, "stint: the files of {} had been read by a verify that was cut short.\n",
               count_of(found.earlier_jobs, "job"));
  auto faults = Json::array();
  for (const auto& fault : found.faults) {
    faults.push_back({{"kind", fault.kind},
                      {"path", fault.path},
                      {"job", fault.job},
                      {"location", fault.location},
                      {"remedy", fault.remedy}});
    if (!arguments.as_json)
      fmt::print("{} {}, of {}\n  {}\n", fault.kind, printable(fault.location), fault.job, printable(fault.remedy));
  }
  const auto how = arguments.is_quick ? " by size"
                   : arguments.sample ? fmt::format(" by size, and about {}% of them by hash", *arguments.sample)
                                      : "";
  print_now(arguments.as_json ? dump_output({{"files", found.files}, {"bytes", found.bytes}, {"faults", faults}})
                              : fmt::format("checked {} ({}){}; {}\n", count_of(found.files, "file"),
                                            size_text(found.bytes), how, count_of(std::ssize(found.faults), "fault")));
  return found.faults.empty() ? kDone : kWorkFailed;
}

void add_result_commands(Command& stint) {
  auto files = stint.add("files", "List the sealed files, and where each is now",
                         "Example: stint files decadal-run --section SIM --csv");
  auto& listing = files.does<FilesArguments>(list_files);
  listing.add_to(files);
  files.flag("--csv", listing.as_csv, "Print CSV").exclusive("--csv", "--json");

  auto trace = stint.add("trace", "Tell how a file was made", "Example: stint trace decadal-run figures/sst.nc");
  auto& tracing = trace.does<TraceArguments>(trace_file);
  trace.argument("RUN", tracing.run, "The run directory")
      .argument("FILE", tracing.file, "A sealed file's path, or a copy of it under any name")
      .json_flag(tracing.as_json);

  auto purge = stint.add("purge", "Delete restored files again, once their archived copies are proven",
                         "Example: stint purge decadal-run --member fc0");
  auto& purging = purge.does<PurgeArguments>(purge_again);
  purging.add_to(purge);
  purge.flag("--dry-run", purging.is_dry_run, "Only count them");
}

}  // namespace stint::cli
