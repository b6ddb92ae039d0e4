#include "engine/daemon/disk_use.hpp"

#include "base/size.hpp"
#include "engine/campaign/holdings.hpp"

namespace stint::daemon {

// The job and what follows it in the same chunk, as far as that writes sealed files.
std::vector<JobId> DiskUse::chunk_of(JobId job) const {
  const auto& graph = table_.graph;
  std::vector<JobId> jobs{job};
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (const auto& child : graph.children(jobs[i])) {
      if (graph.place(child.job).chunk == graph.place(job).chunk && std::ranges::count(jobs, child.job) == 0)
        jobs.push_back(child.job);
    }
  }
  std::erase_if(jobs, [&](JobId each) { return !table_.campaign.declares(each).files(); });
  return jobs;
}

void DiskUse::take_in(JobId job) {
  const auto record = table_.ledger.read(table_.graph.name(job));
  if (!record.seal) return;
  auto& paths = paths_[table_.campaign.site_of(job)];
  std::int64_t bytes = 0;
  for (const auto& file : record.seal->snapshot.files) {
    if (!file.link.empty()) continue;
    paths.insert(file.path);
    bytes += file.size;
  }
  // The backup copies of the files that the job has overwritten count too.
  for (const auto& file : record.worker_of(*record.seal).before.value_or(journal::Snapshot{}).files) {
    if (record.order && !file.sha256.empty())
      paths.insert(journal::Aside{record.order->aside_dir}.kept(record.order->job) / file.sha256);
  }
  auto& largest = largest_[table_.graph.section_of(job)];
  largest = std::max(largest, bytes);
}

std::int64_t DiskUse::reserved() const {
  std::int64_t bytes = 0;
  for (const JobId job : under_way_) {
    if (const auto known = largest_.find(table_.graph.section_of(job)); known != largest_.end()) bytes += known->second;
  }
  return bytes;
}

void DiskUse::measure() {
  const auto& state = table_.state;
  is_known_.resize(table_.graph.size());
  for (JobId job = 0; job < table_.graph.size(); ++job) {
    const bool is_completed = state.of(job) == JobState::completed;
    const bool is_new = is_completed && !is_known_[job];
    is_known_[job] = is_completed;
    if (is_new) take_in(job);
    if (table_.campaign.declares(job).needs_room && (is_new || state.let_through.contains(job)))
      std::ranges::copy(chunk_of(job), std::inserter(under_way_, under_way_.end()));
  }
  std::erase_if(under_way_, [&](JobId job) { return state.is_done(job) || state.of(job) == JobState::failed; });
  if (!std::ranges::all_of(paths_, [&](const auto& each) { return table_.sites.is_up(each.first); })) return;
  used_ = 0;
  for (auto& [site, paths] : paths_) {
    const Strings asked(paths.begin(), paths.end());
    const auto found =
        look_at(asked, site, table_.sites.host_at(kHere), std::bind_front(&Sites::run_runner, &table_.sites));
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (!found[i].has_content()) paths.erase(asked[i]);
      used_ += std::max<std::int64_t>(found[i].size, 0);
    }
  }
  tell();
}

void DiskUse::tell() {
  auto& store = table_.ports.store;
  store.put_fact("disk_used", std::to_string(used_));
  store.put_fact("disk_peak", std::to_string(used_ + reserved()));
  store.put_fact("disk_budget", std::to_string(table_.campaign.config.disk_budget.value_or(0)));
}

std::string DiskUse::reserve(JobId job) {
  const auto jobs = chunk_of(job);
  std::int64_t needed = 0;
  for (const JobId each : jobs) {
    const auto section = table_.graph.section_of(each);
    const auto is_alike = [&](JobId other) { return other != each && table_.graph.section_of(other) == section; };
    // While a section's size is unknown, only one of its jobs runs. That holds only for the job that begins the chunk:
    // the later ones may depend on other members, so waiting for them could deadlock.
    if (!largest_.contains(section) && each == job && std::ranges::any_of(under_way_, is_alike))
      return "room on disk: a first chunk has yet to show what one takes of DISK_BUDGET";
    if (!under_way_.contains(each)) needed += largest_.contains(section) ? largest_.at(section) : 0;
  }
  const auto budget = table_.campaign.config.disk_budget.value_or(0);
  // A chunk's files are purged only after the next has run. So a member begins only if that leaves room for a further
  // chunk, or all might begin and none go on.
  const auto& lanes = table_.campaign.lanes();
  const auto spare = lanes.next(job) && !lanes.previous(job) ? needed : 0;
  if (used_ + reserved() + needed + spare > budget)
    return fmt::format("room on disk: its chunk takes {}, and {} of DISK_BUDGET's {} is used or promised",
                       size_text(needed), size_text(used_ + reserved()), size_text(budget));
  under_way_.insert(jobs.begin(), jobs.end());
  tell();
  return {};
}

}  // namespace stint::daemon
