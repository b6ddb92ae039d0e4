#include "engine/ops/catalogue.hpp"

#include <unistd.h>

#include <random>

#include "engine/campaign/readers.hpp"

namespace stint::ops {

using Where = Holding::State;

Catalogue::Catalogue(OpenRun& run, const report::Selection& selection)
    : campaign(run.campaign()), run_(run), machines_(*campaign) {
  const auto chosen = select(run.progress(), selection);
  host::LocalHost here;
  journal::Ledger ledger(here, run.layout);
  holdings =
      find_holdings(*campaign, run.progress().state, ledger, here, std::bind_front(&Machines::run_runner, &machines_));
  std::erase_if(holdings, [&](const Holding& holding) { return !std::ranges::binary_search(chosen, holding.job); });
}

Catalogue::Fault Catalogue::fault_of(const Holding& holding, std::string kind, bool is_of_copy) const {
  const auto job = campaign->graph.name(holding.job);
  const auto& path = holding.file.path;
  const auto rerun = fmt::format("stint rerun {} {}", run_.shown(), job);
  const auto restore = fmt::format("stint restore {} {}", run_.shown(), job);
  if (!is_of_copy || !holding.copy) {
    const auto remedy = holding.copy ? fmt::format("mv {0} {0}.damaged && {1}", shell_quote(path), restore)
                                     : fmt::format("{}  # or, to take it as it is: stint accept {} {}", rerun,
                                                   run_.shown(), shell_quote(path));
    return {std::move(kind), path, job, path, remedy};
  }
  const auto& archive = *holding.copy->archive;
  auto again = fmt::format("stint archive {} {}", shell_quote(archive.from), shell_quote(archive.to));
  if (!archive.ssh_config.empty()) again += " --ssh-config " + shell_quote(archive.ssh_config);
  if (!archive.via.empty())
    again += fmt::format(" --put {} --get {}", shell_quote(archive.via.put), shell_quote(archive.via.get));
  const auto remedy = holding.state == Where::in_place ? again : kind == "displaced" ? restore + " && " + again : rerun;
  return {std::move(kind), path, job, archive.to + '/' + holding.copy->name, remedy};
}

void Catalogue::audit(const Batch& batch, bool is_quick, std::vector<Fault>& faults) {
  Audits audits;
  for (const auto* holding : batch) {
    const auto site = campaign->site_of(holding->job);
    if (holding->is_faulty())
      faults.push_back(fault_of(*holding, holding->state == Where::missing ? "missing" : "changed", false));
    if (holding->state == Where::in_place && !is_quick) audits.add(site, *holding, false);
    if (holding->copy) audits.add(site, *holding, true);
  }
  for (auto& group : audits.groups()) {
    group.audit.is_quick = is_quick;
    const bool is_of_copy = group.audit.archive.has_value();
    try {
      const auto found =
          journal::faults_in(machines_.run_runner(group.site, "audit", journal::audit_text(group.audit)));
      for (std::size_t i = 0; i < found.size(); ++i) {
        if (!found[i].empty()) faults.push_back(fault_of(*group.holdings[i], found[i], is_of_copy));
      }
    } catch (const Failure& error) {
      for (const auto* holding : group.holdings) {
        faults.push_back(fault_of(*holding, "unreadable", is_of_copy));
        faults.back().remedy = fmt::format("stint verify {}  # once this is mended: {}", run_.shown(), error.what());
      }
    }
  }
}

Catalogue::Verified Catalogue::verify(Depth depth, const std::function<void(const transfer::Progress&)>& on_progress) {
  constexpr std::int64_t kBytesAtOnce = std::int64_t{16} << 30U;
  constexpr std::size_t kFilesAtOnce = 20'000;
  constexpr Time kLongestPause = kHour * 24 * 7;
  const bool is_full = !depth.is_quick && depth.percent == 100;
  const auto notes = run_.layout.verified();
  const auto noted_ns = host::stamp_of(notes).value_or(host::FileStamp{}).modified_ns;
  const bool resumes = is_full && host::now() - noted_ns / 1'000'000 < kLongestPause;
  const auto earlier = words(resumes ? host::read_file(notes).value_or("") : "");
  std::set<std::string> sound(earlier.begin(), earlier.end());
  for (const auto& holding : holdings) {
    if (holding.file.modified_ns > noted_ns) sound.erase(campaign->graph.name(holding.job));  // It has run again.
  }

  Verified result;
  Batch to_read;
  Batch by_size;
  std::set<JobId> passed_over;
  std::set<std::tuple<std::size_t, std::string, std::string>> seen;
  std::mt19937 dice(std::random_device{}());
  std::int64_t total = 0;
  for (const auto& holding : holdings) {
    if (!(holding.state == Where::in_place || holding.is_faulty() || holding.copy) ||
        !seen.emplace(campaign->site_of(holding.job), holding.file.path, holding.file.sha256).second)
      continue;
    ++result.files;
    result.bytes += holding.file.size;
    if (sound.contains(campaign->graph.name(holding.job))) passed_over.insert(holding.job);
    const bool reads = !depth.is_quick && !passed_over.contains(holding.job) &&
                       std::uniform_int_distribution(1, 100)(dice) <= depth.percent;
    (reads ? to_read : by_size).push_back(&holding);
    total += reads ? holding.file.size : 0;
  }
  result.earlier_jobs = std::ssize(passed_over);
  audit(by_size, true, result.faults);

  // A reviewer may not be allowed to write here, and then only cannot resume.
  const bool keeps_notes = is_full && ::access(run_.layout.root.c_str(), W_OK) == 0;
  transfer::Meter meter(on_progress);
  meter.begin("verifying", total);
  for (auto next = to_read.begin(); next != to_read.end();) {
    Batch batch;
    std::int64_t bytes = 0;
    for (; next != to_read.end() &&
           ((bytes < kBytesAtOnce && batch.size() < kFilesAtOnce) || (*next)->job == batch.back()->job);
         ++next)
      bytes += batch.emplace_back(*next)->file.size;
    audit(batch, false, result.faults);
    meter.advance(bytes);
    for (const auto* holding : batch) sound.insert(campaign->graph.name(holding->job));
    for (const auto& fault : result.faults) sound.erase(fault.job);
    if (keeps_notes) host::write_file(notes, join({sound.begin(), sound.end()}, "\n"));
  }
  if (keeps_notes) host::remove_file(notes);
  return result;
}

std::vector<const Holding*> Catalogue::purge_again(bool is_dry_run) {
  const auto& graph = campaign->graph;
  const auto& state = run_.progress().state;
  std::set<std::pair<int, int>> at_work;
  for (JobId job = 0; job < graph.size(); ++job) {
    if (!state.is_done(job)) at_work.emplace(graph.place(job).date, graph.place(job).member);
  }
  Audits audits;
  Batch going;
  std::set<std::string> seen;
  for (const auto& holding : holdings) {
    const auto may_read = [&](const auto& member) {
      return share_member({.date = member.first, .member = member.second}, graph.place(holding.job));
    };
    if (holding.state != Where::in_place || !holding.copy || !holding.copy->was_purged ||
        std::ranges::any_of(at_work, may_read) || !seen.insert(holding.file.path).second)
      continue;
    audits.add(campaign->site_of(holding.job), holding, true);
    going.push_back(&holding);
  }
  for (const auto& group : audits.groups()) {
    if (!is_dry_run) machines_.run_runner(group.site, "purge", journal::audit_text(group.audit));
  }
  return going;
}

}  // namespace stint::ops
