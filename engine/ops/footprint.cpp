#include "engine/ops/footprint.hpp"

#include "base/paths.hpp"
#include "engine/campaign/readers.hpp"
#include "spec/glob_overlap.hpp"

namespace stint::ops {
namespace {

using graph::JobId;

// Without a SEAL, sections of one name in one folder are taken to write the same files. This name stands for those.
constexpr std::string_view kUndeclared = "<the files of ";

class JobGlobs {
 public:
  explicit JobGlobs(const Campaign& campaign) : campaign_(campaign) {}

  Strings of(JobId job) {
    const auto files = campaign_.files(job);
    auto globs = campaign_.sealed_globs(job);
    if (const auto& archive = files.archive; archive && archive->purge && archive->sealed.empty()) {
      if (archive->from.is_absolute()) globs.push_back(host::escape_glob(archive->from.string()) + "/");
    } else if (!archive && globs.empty()) {
      const auto& name = campaign_.workflow.sections[campaign_.graph.section_of(job)].name;
      globs.push_back(host::whole_glob(files.work_dir, fmt::format("{}{}>", kUndeclared, host::escape_glob(name))));
    }
    for (auto& glob : globs) glob = resolved(job, glob);
    return globs;
  }

  // Its STATE, and what it shares with the next job of its lane.
  Strings carried_by(JobId job) {
    const auto files = campaign_.files(job);
    const auto next = campaign_.lanes().next(job);
    auto globs = next ? campaign_.sealed_globs(*next) : Strings{};
    const auto own = campaign_.sealed_globs(job);
    std::erase_if(globs, [&](const std::string& glob) { return std::ranges::count(own, glob) == 0; });
    for (const auto& glob : files.rules.state) globs.push_back(host::whole_glob(files.work_dir, glob));
    for (auto& glob : globs) glob = resolved(job, glob);
    return globs;
  }

 private:
  std::string resolved(JobId job, const std::string& glob) {
    if (const auto site = campaign_.site_of(job); site != kHere)
      return "/" + campaign_.sites[site].login.hosts.at(0) + ":" + glob;
    const auto folder = host::Path(fixed_start(glob)).parent_path().string();
    const auto [known, is_new] = real_folders_.try_emplace(folder);
    if (is_new) known->second = host::escape_glob(real_path(folder).string());
    return known->second + glob.substr(std::min(host::escape_glob(folder).size(), glob.size()));
  }

  const Campaign& campaign_;
  std::map<std::string, std::string> real_folders_;
};

// With a slash at its end.
std::string folder_of_all(const Strings& globs) {
  auto start = fixed_start(globs.at(0));
  for (const auto& glob : globs) {
    const auto other = fixed_start(glob);
    start.erase(std::ranges::mismatch(start, other).in1, start.end());
  }
  return start.substr(0, start.rfind('/') + 1);
}

}  // namespace

std::optional<std::string> Footprint::meeting(const Footprint& other) const {
  GlobIndex<bool> index;
  for (const auto& glob : other.globs) index.add(glob, true);
  for (const auto& glob : globs) {
    for (const auto* found : index.meeting(glob)) {
      const bool is_undeclared = contains(glob, kUndeclared) || contains(found->glob, kUndeclared);
      if (!is_undeclared || glob == found->glob || glob.ends_with('/') || found->glob.ends_with('/')) return glob;
    }
  }
  return std::nullopt;
}

bool Footprint::reaches(const std::string& folder) const {
  const auto all_below = host::escape_glob(folder);
  return std::ranges::any_of(globs, [&](const std::string& glob) { return globs_meet(glob, all_below); });
}

Footprint footprint_of(const Campaign& campaign, const std::function<bool(const std::string&)>& is_wanted) {
  constexpr JobId kMostJobs = 2000;
  const auto& graph = campaign.graph;
  JobGlobs globs(campaign);
  Footprint footprint;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const JobId first = graph.section_begin(section);
    const JobId end = graph.section_end(section);
    auto at_ends = first < end ? globs.of(first) : Strings{};
    if (at_ends.empty()) continue;
    std::ranges::move(globs.of(end - 1), std::back_inserter(at_ends));
    if (!is_wanted(folder_of_all(at_ends))) continue;
    for (JobId job = first, added = 0; job < end && added < 2 * kMostJobs; ++job) {
      const bool starts_member = job == first || !is_same_member(graph.place(job), graph.place(job - 1));
      if (!starts_member && job >= first + kMostJobs) continue;
      std::ranges::move(globs.of(job), std::inserter(footprint.globs, footprint.globs.end()));
      if (starts_member)
        std::ranges::move(globs.carried_by(job), std::inserter(footprint.carried, footprint.carried.end()));
      ++added;
    }
  }
  return footprint;
}

}  // namespace stint::ops
