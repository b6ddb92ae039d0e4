#include "engine/ops/comparing.hpp"

#include <numeric>

#include "base/paths.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/report/time_stamps.hpp"
#include "transfer/sha256.hpp"

namespace stint::ops {
namespace {

using journal::FileRecord;
using Kind = Parting::Kind;

class Side {
 public:
  explicit Side(OpenRun& run) : campaign(run.campaign()), ledger_(host_, run.layout) {}

  // By names that do not depend on where the campaign lies.
  std::optional<std::map<std::string, FileRecord>> sealed_files(JobId job) {
    auto seal = ledger_.seal(campaign->graph.name(job));
    if (!seal) return std::nullopt;
    std::map<std::string, FileRecord> files;
    const auto folders = seal->snapshot.files.empty() ? workflow::JobFiles{} : campaign->files(job);
    const auto name_of = [&](const host::Path& path) {
      const bool is_near = path_below(path, folders.work_dir) || path_below(path, folders.root_dir);
      return (is_near ? path.lexically_relative(folders.work_dir) : path).string();
    };
    for (auto& file : seal->snapshot.files) {
      if (!file.has_content()) file.sha256 = file.link.starts_with('/') ? name_of(file.link) : file.link;
      files[name_of(file.path)] = file;
    }
    return files;
  }

  const std::unique_ptr<Campaign> campaign;

 private:
  host::LocalHost host_;
  journal::Ledger ledger_;
};

Kind kind_of_difference(const FileRecord& one, const FileRecord& other) {
  const auto is_in_place = [](const FileRecord& file) {
    const auto now = host::stamp_of(file.path);
    return now && now->size == file.size && transfer::sha256_of_start(file.path, file.size) == file.sha256;
  };
  return report::files_differ_only_in_time_stamps(one.path, other.path) && is_in_place(one) && is_in_place(other)
             ? Kind::time_stamp
             : Kind::bytes;
}

}  // namespace

bool have_same_content(const FileRecord& one, const FileRecord& other) {
  return one.sha256 == other.sha256 || (!one.fingerprint.empty() && one.fingerprint == other.fingerprint);
}

Comparison compare_runs(OpenRun& first, OpenRun& second) {
  Side one(first);
  Side other(second);
  const auto& graph = one.campaign->graph;
  std::vector<JobId> jobs(graph.size());
  std::iota(jobs.begin(), jobs.end(), JobId{});
  std::ranges::stable_sort(jobs, {}, [&](JobId job) { return graph.depth(job); });
  Comparison found;
  for (const JobId job : jobs) {
    const auto name = graph.name(job);
    const auto twin = other.campaign->graph.find(name);
    if (!twin) continue;
    const auto ours = one.sealed_files(job);
    const auto theirs = other.sealed_files(*twin);
    // Files that differ say more than that one run is ahead.
    if (ours.has_value() != theirs.has_value() && !found.parting)
      found.parting = {name, "", ours ? Kind::only_in_first : Kind::only_in_second};
    if (!ours || !theirs) continue;
    for (const auto& [path, file] : *ours) {
      const auto same = theirs->find(path);
      if (same == theirs->end()) return {found.jobs, found.files, {{name, path, Kind::only_in_first}}};
      if (!have_same_content(file, same->second))
        return {found.jobs, found.files, {{name, path, kind_of_difference(file, same->second)}}};
    }
    for (const auto& [path, file] : *theirs) {
      if (!ours->contains(path)) return {found.jobs, found.files, {{name, path, Kind::only_in_second}}};
    }
    ++found.jobs;
    found.files += std::ssize(*ours);
  }
  return found;
}

}  // namespace stint::ops
