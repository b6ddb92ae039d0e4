#include "engine/ops/accept.hpp"

#include "base/paths.hpp"
#include "engine/journal/codec.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/ops/machines.hpp"

namespace stint::ops {
namespace {

using graph::JobId;

host::Path with_real_folder(const host::Path& file) { return real_path(file.parent_path()) / file.filename(); }

// For each file, the record that lists it: the one that a held job has found it at odds with, or else its newest seal.
std::vector<journal::BadInput> records_of(OpenRun& run, const Campaign& campaign, const Strings& names) {
  std::map<host::Path, std::string> wanted;
  std::set<host::Path> leaves;
  for (const auto& name : names) {
    const auto path = std::filesystem::absolute(name).lexically_normal();
    wanted[with_real_folder(path)] = name;
    leaves.insert(path.filename());
  }
  std::vector<journal::BadInput> found;
  const auto consider = [&](const journal::BadInput& record) {
    const host::Path path = record.found.path;
    if (leaves.contains(path.filename()) && wanted.erase(with_real_folder(path)) > 0) found.push_back(record);
  };
  host::LocalHost host;
  journal::Ledger ledger(host, run.layout);
  std::vector<journal::BadInput> complaints;
  for (const auto& row : run.store().jobs_in_state("held", -1)) {
    const auto attempts = ledger.read(row.name).attempts;
    if (!attempts.empty())
      std::ranges::copy(attempts.back().ending.value_or(journal::Ending{}).bad_inputs, std::back_inserter(complaints));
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
    const auto seal = ledger.seal(name).value_or(journal::Seal{});
    for (const auto& file : seal.snapshot.files) consider({name, seal.attempt, {file.path}});
  }
  if (!wanted.empty())
    throw UserError(
        "no seal of this campaign lists {}, and no job is held for a file below it. Nothing was changed. Give the "
        "paths of sealed files, from the current folder.",
        wanted.begin()->second);
  return found;
}

void hash_files(const Campaign& campaign, std::vector<journal::BadInput>& files) {
  std::ranges::sort(files, {}, [](const journal::BadInput& file) { return file.found.path; });
  const auto site_of = [&](const journal::BadInput& file) {
    return campaign.site_of(campaign.graph.find(file.job).value());
  };
  std::map<std::size_t, journal::Snapshot> by_site;
  for (const auto& file : files) by_site[site_of(file)].files.push_back({file.found.path});
  Machines machines(campaign);
  for (auto& [site, list] : by_site)
    list = journal::decode<journal::Snapshot>(machines.run_runner(site, "hash", journal::encode(list)),
                                              "the runner's report");
  for (auto& file : files) {
    const auto* hashed = find_file(by_site[site_of(file)].files, file.found.path);
    file.found = hashed != nullptr ? *hashed : journal::FileRecord{file.found.path};
  }
}

}  // namespace

journal::Request plan_acceptance(OpenRun& run, const Campaign& campaign, const Strings& names, std::string why) {
  journal::Request request{
      .verb = journal::Verb::accept, .files = records_of(run, campaign, names), .why = std::move(why)};
  hash_files(campaign, request.files);
  for (const auto& file : request.files) request.jobs.push_back(file.job);
  return request;
}

}  // namespace stint::ops
