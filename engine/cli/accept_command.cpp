#include "engine/cli/commands.hpp"
#include "engine/cli/machines.hpp"
#include "engine/cli/request.hpp"
#include "engine/cli/terminal.hpp"
#include "engine/daemon/run_directory.hpp"
#include "engine/records/codec.hpp"
#include "engine/records/ledger.hpp"
#include "support/paths.hpp"

namespace stint::cli {
namespace {

using graph::JobId;

struct AcceptArguments {
  std::string run;
  Strings files;
  std::string why;
  bool as_json = false;
};

host::Path with_real_folder(const host::Path& file) { return real_path(file.parent_path()) / file.filename(); }

// For each file, the record that lists it: the one that a held job has found it at odds with, or else its newest seal.
std::vector<records::BadInput> records_of(OpenRun& run, const daemon::Campaign& campaign, const Strings& names) {
  std::map<host::Path, std::string> wanted;
  std::set<host::Path> leaves;
  for (const auto& name : names) {
    const auto path = std::filesystem::absolute(name).lexically_normal();
    wanted[with_real_folder(path)] = name;
    leaves.insert(path.filename());
  }
  std::vector<records::BadInput> found;
  const auto consider = [&](const records::BadInput& record) {
    const host::Path path = record.found.path;
    if (leaves.contains(path.filename()) && wanted.erase(with_real_folder(path)) > 0) found.push_back(record);
  };
  host::LocalHost host;
  records::Ledger ledger(host, run.layout);
  std::vector<records::BadInput> complaints;
  for (const auto& row : run.store().jobs_in_state("held", -1)) {
    const auto attempts = ledger.history(row.name).attempts;
    if (!attempts.empty())
      std::ranges::copy(attempts.back().ending.value_or(records::Ending{}).bad_inputs, std::back_inserter(complaints));
  }
  // A folder stands for the files below it that held jobs ask about.
  for (const auto& [folder, name] : std::map(wanted)) {
    for (const auto& complaint : complaints) {
      const auto path = with_real_folder(complaint.found.path);
      if (path == folder || !path_below(path, real_path(folder))) continue;
      wanted.erase(folder);
      wanted[path] = path;
      leaves.insert(path.filename());
    }
  }
  std::ranges::for_each(complaints, consider);
  const auto& state = run.progress().state;
  std::vector<JobId> sealed;
  for (JobId job = 0; !wanted.empty() && job < campaign.graph.size(); ++job) {
    if (state.of(job) == plan::JobState::completed && campaign.declares(job).files()) sealed.push_back(job);
  }
  std::ranges::sort(sealed, std::greater{}, [&](JobId job) { return state.rank(job); });
  for (auto job = sealed.begin(); job != sealed.end() && !wanted.empty(); ++job) {
    const auto name = campaign.graph.name(*job);
    const auto seal = ledger.seal(name).value_or(records::Seal{});
    for (const auto& file : seal.snapshot.files) consider({name, seal.attempt, {file.path}});
  }
  if (!wanted.empty())
    throw UserError(
        "no seal of this campaign lists {}, and no job is held for a file below it. Nothing was changed. Give the "
        "paths of sealed files, from the current folder.",
        wanted.begin()->second);
  return found;
}

void hash_files(const daemon::Campaign& campaign, std::vector<records::BadInput>& files) {
  std::ranges::sort(files, {}, [](const records::BadInput& file) { return file.found.path; });
  const auto site_of = [&](const records::BadInput& file) {
    return campaign.site_of(campaign.graph.find(file.job).value());
  };
  std::map<std::size_t, records::Snapshot> by_site;
  for (const auto& file : files) by_site[site_of(file)].files.push_back({file.found.path});
  Machines machines(campaign);
  for (auto& [site, list] : by_site)
    list = records::decode<records::Snapshot>(machines.run_runner(site, "hash", records::encode(list)),
                                              "the runner's report");
  for (auto& file : files) {
    const auto* hashed = find_file(by_site[site_of(file)].files, file.found.path);
    file.found = hashed != nullptr ? *hashed : records::FileRecord{file.found.path};
  }
}

void tell_consequences(OpenRun& run, const daemon::Campaign& campaign, const std::vector<records::BadInput>& files) {
  std::set<JobId> finished;
  for (const auto& file : files) {
    if (file.found.sha256.empty())
      fmt::print(stderr, "stint: {} is gone, and later jobs go on without it.\n", printable(file.found.path));
    for (const auto& child : campaign.graph.children(campaign.graph.find(file.job).value())) {
      if (run.progress().state.of(child.job) == plan::JobState::completed && campaign.declares(child.job).reads)
        finished.insert(child.job);
    }
  }
  if (finished.empty()) return;
  fmt::print(stderr, "stint: finished jobs stand. If they should see the change: stint rerun {} {}\n", run.shown(),
             join(names_of(campaign.graph, {finished.begin(), finished.end()}), " "));
}

int accept(const AcceptArguments& arguments) {
  if (arguments.files.empty()) throw UserError("name the files whose changes are to stand.");
  OpenRun run(arguments.run);
  const auto campaign = daemon::frozen_campaign(run.layout);
  records::Request request{
      .verb = records::Verb::accept, .files = records_of(run, *campaign, arguments.files), .why = arguments.why};
  hash_files(*campaign, request.files);
  Strings paths;
  for (const auto& file : request.files) {
    request.jobs.push_back(file.job);
    paths.push_back(file.found.path);
  }
  const auto answer = send(run, request);
  if (answer.changed > 0) tell_consequences(run, *campaign, request.files);
  const auto unchanged = std::ssize(paths) - answer.changed;
  print_now(arguments.as_json ? dump_output({{"files", paths}, {"changed", answer.changed}})
                              : fmt::format("Accepted {}{}.\n", count_of(answer.changed, "file"),
                                            unchanged > 0 ? fmt::format("; {} had not changed", unchanged) : ""));
  return conclude_request(run, answer);
}

}  // namespace

void add_accept_command(Command& stint) {
  auto command = stint.add("accept", "Take a deliberate change or removal of sealed files into their seals",
                           "Jobs that are held for those files go on. Finished jobs stand.\nExample: stint accept "
                           "decadal-run work/fc0/restart_12.nc --why 'perturbed after a blow-up'");
  auto& arguments = command.does<AcceptArguments>(accept);
  command.argument("RUN", arguments.run, "The run directory")
      .arguments("FILE", arguments.files, "Sealed files, or a folder for those in it that held jobs ask about")
      .option("--why", "TEXT", arguments.why, "The reason, for the events and the provenance")
      .json_flag(arguments.as_json);
}

}  // namespace stint::cli
