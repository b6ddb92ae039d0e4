#include "engine/ops/clean.hpp"

namespace stint::ops {
namespace {

namespace fs = std::filesystem;
using graph::JobId;
using Folder = Cleaning::Folder;

// The folders below `root` of the jobs that `is_wanted` accepts.
void find_folders(host::Host& host, const Folder& root, const graph::Graph& graph,
                  const std::function<bool(JobId)>& is_wanted, std::vector<Folder>& found) {
  if (host.list_folder(root.path).empty()) return;
  const auto listing = host.run_command(
      {.argv = {"find", "-H", root.path, "-mindepth", "3", "!", "-type", "d", "-printf", "%y/%s/%P\\0"},
       .deadline = std::nullopt});
  if (!listing.ok()) throw Failure("{} cannot be listed: {}", root.path.string(), trim(listing.err));
  std::map<fs::path, Folder> folders;
  for (const auto& line : split(listing.out, '\0')) {
    const auto fields = split(line, '/');
    const auto job = fields.size() > 4 ? graph.find(fields[3]) : std::nullopt;
    if (!job || !is_wanted(*job)) continue;
    const auto path = root.path / fields[2] / fields[3];
    auto& folder = folders.try_emplace(path, Folder{root.site, path}).first->second;
    folder.files[root.path / join({fields.begin() + 2, fields.end()}, "/")] =
        fields[0] == "f" ? parse_integer(fields[1]).value_or(0) : 0;
  }
  for (auto& [path, folder] : folders) found.push_back(std::move(folder));
}

// Takes the last copies of sealed files out of the folders' lists, and returns them.
std::vector<std::pair<std::string, std::string>> spare_only_copies(Machines& machines, std::vector<Folder>& folders) {
  std::map<std::size_t, std::string> lists;
  for (const auto& folder : folders) {
    for (const auto& [path, bytes] : folder.files) lists[folder.site] += path + '\0';
  }
  std::vector<std::pair<std::string, std::string>> spared;
  for (const auto& [site, list] : lists) {
    const auto report = split(machines.run_runner(site, "only-copies", list), '\0');
    for (std::size_t at = 0; at + 1 < report.size(); at += 2) {
      for (auto& folder : folders)
        folder.has_spared_files =
            (folder.site == site && folder.files.erase(report[at]) > 0) || folder.has_spared_files;
      spared.emplace_back(report[at], report[at + 1]);
    }
  }
  std::erase_if(folders, [](const Folder& folder) { return folder.files.empty(); });
  return spared;
}

void remove_folders(Machines& machines, const std::vector<Folder>& folders) {
  std::map<std::size_t, std::string> lists;
  for (const auto& folder : folders) {
    if (!folder.has_spared_files) lists[folder.site] += folder.path.string() + '\0';
    for (const auto& [path, bytes] : folder.files) lists[folder.site] += folder.has_spared_files ? path + '\0' : "";
  }
  for (const auto& [site, list] : lists) {
    const auto result = machines.at(site).run_command(
        {.argv = {"xargs", "-0", "rm", "-rf", "--"}, .input = list, .deadline = std::nullopt});
    if (!result.ok()) throw Failure("not all was deleted: {}", trim(result.err));
  }
}

std::vector<Folder> folders_to_clean(OpenRun& run, const Campaign& campaign, Machines& machines,
                                     const report::Selection& selection, Cleaning::Kinds kinds) {
  const auto& progress = run.progress();
  const auto selected = select(progress, selection);

  if (campaign.workflow.source.revision != progress.graph.workflow().source.revision)
    throw Failure("the campaign is being reloaded. Try again.");
  std::set<std::pair<std::size_t, fs::path>> roots;
  for (const JobId job : selected) {
    const auto& declares = campaign.declares(job);
    if (declares.files() && (!campaign.lanes().previous(job) || !std::ranges::binary_search(selected, job - 1)))
      roots.emplace(campaign.site_of(job), campaign.files(job).aside_dir);
  }
  const auto is_selected = [&](JobId job) {
    return std::ranges::binary_search(selected, job) && progress.state.of(job) != plan::JobState::running;
  };
  // A rollback or a walk back may need a copy for as long as its lane goes on.
  const auto is_spent = [&](JobId job) {
    return is_selected(job) && !campaign.starts_from_staged_files(job) && progress.state.is_done(job) &&
           progress.state.is_done(campaign.lanes().last_of(job));
  };
  std::vector<Folder> folders;
  for (const auto& [site, root] : roots) {
    auto& host = machines.at(site);
    if (kinds.quarantine)
      find_folders(host, {site, journal::Aside{root}.quarantine()}, progress.graph, is_selected, folders);
    if (kinds.kept) find_folders(host, {site, journal::Aside{root}.kept()}, progress.graph, is_spent, folders);
  }
  return folders;
}

}  // namespace

Cleaning::Cleaning(OpenRun& run, const report::Selection& selection, Kinds kinds)
    : campaign_(run.campaign()), machines_(*campaign_) {
  folders = folders_to_clean(run, *campaign_, machines_, selection, kinds);
  spared = spare_only_copies(machines_, folders);
}

void Cleaning::apply() { remove_folders(machines_, folders); }

}  // namespace stint::ops
