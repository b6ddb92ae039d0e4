#include "engine/ops/adoption.hpp"

#include <numeric>
#include <ranges>

#include "engine/campaign/experiment_folder.hpp"
#include "engine/campaign/orders.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/journal/codec.hpp"
#include "engine/runner/attempt/sealing.hpp"
#include "engine/runner/calls/remote_calls.hpp"

namespace stint::ops {
namespace {

using SitePath = std::pair<std::size_t, std::string>;  // A site, and a path there.

journal::Order declared(const Campaign& campaign, JobId job) {
  auto files = campaign.files(job);
  return {.job = campaign.graph.name(job), .work_dir = files.work_dir, .files = std::move(files.rules)};
}

std::int64_t restart_bytes(const runner::Files& files) {
  std::int64_t bytes = 0;
  for (const auto& file : files) bytes += file.is_restart && !file.is_state ? file.size : 0;
  return bytes;
}

}  // namespace

void Adoption::read_jobs() {
  for (auto& job : jobs_) job.is_untouched = true;
  for (const auto& name : ledger_.recorded_jobs()) {
    const auto job = graph_.find(name);
    if (!job) continue;
    const auto history = ledger_.read(name);
    jobs_[*job].is_sealed = history.seal.has_value();
    jobs_[*job].is_untouched = history.attempts.empty() && !history.withdrawal && !history.seal && history.loss.empty();
  }
}

void Adoption::read_markers() {
  const auto& workflow = campaign_.workflow;
  const auto& source = workflow.source;
  const auto tmp = (source.experiment_dir.empty() ? source.workflow : source.experiment_dir) / "tmp";
  std::set<SitePath> folders{{kHere, tmp}, {kHere, tmp / ("LOG_" + workflow.expid)}};
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    if (const JobId first = graph_.section_begin(section); first < graph_.section_end(section))
      folders.emplace(campaign_.site_of(first), campaign_.files(first).log_dir);
  }
  const auto prefix = workflow.expid + "_";
  constexpr std::string_view kSuffix = "_COMPLETED";
  for (const auto& [site, folder] : folders) {
    for (const auto& name : machines_.at(site).list_folder(folder)) {
      if (!name.starts_with(prefix) || !name.ends_with(kSuffix) || name.size() <= prefix.size() + kSuffix.size())
        continue;
      const auto job = graph_.find(name.substr(prefix.size(), name.size() - prefix.size() - kSuffix.size()));
      if (!job) continue;
      goes_by_markers = true;
      // Autosubmit's second marker, in tmp, outlasts a rerun, so no marker counts for a job whose seal was withdrawn.
      auto& own = jobs_[*job];
      own.is_finished = own.is_untouched || own.is_sealed || !ledger_.read(graph_.name(*job)).withdrawal;
    }
  }
}

bool Adoption::is_transfer(JobId job) const {
  return campaign_.site_needed_by(graph_.section_of(job)) != campaign_.site_of(job);
}

journal::Ledger Adoption::ledger_at(std::size_t site) const {
  return {machines_.at(site), campaign_.sites[site].layout};
}

void Adoption::in_batches(const std::function<bool(JobId)>& is_wanted,
                          const std::function<void(std::size_t, const std::vector<JobId>&)>& use) const {
  constexpr std::size_t kMostJobs = 500;
  std::map<std::size_t, std::vector<JobId>> batches;
  for (JobId job = 0; job < graph_.size(); ++job) {
    if (!is_wanted(job)) continue;
    auto& batch = batches[campaign_.site_of(job)];
    if (batch.size() == kMostJobs) use(campaign_.site_of(job), std::exchange(batch, {}));
    batch.push_back(job);
  }
  for (const auto& [site, batch] : batches) use(site, batch);
}

void Adoption::find_files() {
  std::map<SitePath, int> users;
  in_batches([&](JobId job) { return campaign_.declares(job).globs; },
             [&](std::size_t site, const std::vector<JobId>& batch) {
               std::string orders;
               for (const JobId job : batch) orders += journal::encode(declared(campaign_, job));
               auto found = runner::survey_of(machines_.run_runner(site, "survey", std::move(orders)));
               for (std::size_t i = 0; i < batch.size(); ++i) {
                 for (const auto& file : found.at(i).files) ++users[{site, file.path}];
                 jobs_[batch[i]].files = std::move(found[i].files);
                 jobs_[batch[i]].has_all = found[i].has_all;
               }
             });
  for (JobId job = 0; job < graph_.size(); ++job) {
    for (const auto& file : jobs_[job].files) {
      if (users[{campaign_.site_of(job), file.path}] == 1 && file.has_content() && !file.is_state)
        jobs_[job].own.push_back(file.path);
    }
  }
}

void Adoption::find_defects() {
  in_batches([&](JobId job) { return jobs_[job].is_finished && !jobs_[job].is_sealed && !jobs_[job].own.empty(); },
             [&](std::size_t site, const std::vector<JobId>& batch) {
               journal::Snapshot asked;
               std::vector<JobId> owners;
               for (const JobId job : batch) {
                 for (const auto& path : jobs_[job].own) asked.files.push_back({.path = path});
                 owners.resize(asked.files.size(), job);
               }
               const auto defects = runner::defects_of(machines_.run_runner(site, "defects", journal::encode(asked)));
               for (std::size_t i = 0; i < owners.size(); ++i) {
                 if (!defects.at(i).empty())
                   jobs_[owners[i]].defect = fmt::format("{} is not whole: {}", asked.files[i].path, defects[i]);
               }
             });
}

std::optional<std::string> Adoption::doubt_of(JobId job, bool is_last) {
  const auto& own = jobs_[job];
  if (!own.defect.empty()) return own.defect;
  for (const auto& file : own.files) {
    if (file.is_restart && !file.is_state && file.size == 0) return file.path + " is empty";
  }
  // Only its size can show that a restart of another format was cut short.
  const auto previous = campaign_.lanes().previous(job);
  if (is_last && !goes_by_markers && previous && jobs_[*previous].has_all &&
      restart_bytes(own.files) < restart_bytes(jobs_[*previous].files))
    return fmt::format("its restarts are smaller than those of {}", graph_.name(*previous));
  return std::nullopt;
}

void Adoption::drop_doubtful(const std::vector<JobId>& in_order, const std::set<JobId>& vouched) {
  for (const JobId job : in_order) {
    auto& own = jobs_[job];
    if (own.is_sealed || !own.is_finished) continue;
    const auto lacks = [&](const graph::Link& parent) {
      return parent.condition == 0 && !jobs_[parent.job].is_finished && !jobs_[parent.job].is_sealed;
    };
    const auto next = campaign_.lanes().next(job);
    auto doubt = !own.is_untouched && ledger_.read(graph_.name(job)).has_open_attempt()
                     ? "it is running"
                     : doubt_of(job, !vouched.contains(job) && (!next || !jobs_[*next].is_finished));
    if (const auto parent = std::ranges::find_if(graph_.parents(job), lacks);
        !doubt && parent != graph_.parents(job).end())
      doubt = fmt::format("its parent {} is not finished", graph_.name(parent->job));
    own.is_finished = !doubt;
    if (doubt) doubts.push_back(fmt::format("{} is not adopted: {}", graph_.name(job), *doubt));
    if (!doubt) finished.push_back(job);
    if (!doubt && is_transfer(job) && campaign_.files(job).archive.value_or(workflow::Archive{}).is_pull)
      doubts.push_back(graph_.name(job) + " is adopted, since a later job has run; stint will not fetch its files");
  }
}

// A file under a fixed name, such as STATE, may hold work of the next job, which would then be done twice.
void Adoption::check_shared_files(JobId job) {
  constexpr std::int64_t kSecondNs = 1'000'000'000;
  const auto is_own = [](const Job& of, const journal::FileRecord& file) {
    return std::ranges::binary_search(of.own, file.path);
  };
  const journal::FileRecord* last = nullptr;
  for (const auto& file : jobs_[job].files) {
    if (is_own(jobs_[job], file) && (last == nullptr || file.modified_ns > last->modified_ns)) last = &file;
  }
  std::vector<JobId> later;
  for (const auto& child : graph_.children(job)) later.push_back(child.job);
  if (const auto next = campaign_.lanes().next(job)) later.push_back(*next);
  if (last == nullptr) return;
  for (const auto& file : jobs_[job].files) {
    const auto has_it = [&](JobId other) { return find_file(jobs_[other].files, file.path) != nullptr; };
    const auto stands = [&](JobId other) {
      return has_it(other) && (jobs_[other].is_finished || jobs_[other].is_sealed);
    };
    const auto next = std::ranges::find_if(later, has_it);
    const auto gap = file.modified_ns - last->modified_ns;
    if (!file.link.empty() || next == later.end() || std::ranges::any_of(later, stands)) continue;
    auto left = jobs_[*next].files;
    std::erase_if(left, [&](const journal::FileRecord& other) { return !is_own(jobs_[*next], other); });
    // A model writes its pointer just after its restart, and a later job's files come nearer to its own changes.
    const bool is_nearer_to_next =
        gap > 0 && std::ranges::any_of(left, [&](const journal::FileRecord& other) {
          const auto to_other = other.modified_ns - file.modified_ns;
          return other.modified_ns > last->modified_ns && (to_other <= 0 || (gap > 2 * kSecondNs && to_other < gap));
        });
    // The next job's files are all older than this job's, as after a copy that did not preserve mtimes.
    const bool are_times_lost = !left.empty() && std::ranges::all_of(left, [&](const journal::FileRecord& other) {
      return other.modified_ns < last->modified_ns;
    });
    if (gap < 60 * kSecondNs && !is_nearer_to_next && !are_times_lost) {
      if (!left.empty() && left[0].modified_ns - last->modified_ns < kSecondNs)
        doubts.push_back(fmt::format("{} has begun, and no time shows whether it has gone on with {}",
                                     graph_.name(*next), file.path));
      continue;
    }
    throw UserError(
        "{0}, so {1} may have gone on with it. Nothing was adopted. Put it back as {2} left it, and then say that it "
        "is right: touch -r {3} {4}{5}",
        are_times_lost ? fmt::format("no time shows when {} was last written", file.path)
                       : fmt::format("{} was written {} after the last file of {}", file.path,
                                     spoken_duration(gap / 1'000'000), graph_.name(job)),
        graph_.name(*next), graph_.name(job), shell_quote(last->path), shell_quote(file.path),
        are_times_lost ? "; touch " + shell_quote(left[0].path) : "");
  }
}

// A file that several jobs' globs match goes to the last of them.
void Adoption::share_out_files(const std::vector<JobId>& in_order) {
  std::set<SitePath> taken;
  for (const JobId job : std::views::reverse(in_order)) {
    auto& own = jobs_[job];
    if (own.is_finished || own.is_sealed) {
      const auto waits = [&](const graph::Link& child) {
        // Only the first chunk reads what a job without a chunk has made.
        const bool is_near = graph_.place(job).chunk != graph::Place::kNone || !campaign_.lanes().previous(child.job);
        return is_near && !jobs_[child.job].is_finished && !jobs_[child.job].is_sealed;
      };
      const auto& declares = campaign_.declares(job);
      if (!own.is_sealed && declares.globs && !own.has_all && std::ranges::any_of(graph_.children(job), waits))
        doubts.push_back(fmt::format("{} is adopted, but lacks files that it declares, and that its children may need",
                                     graph_.name(job)));
      std::erase_if(own.files, [&](const journal::FileRecord& file) {
        return !taken.emplace(campaign_.site_of(job), file.path).second;
      });
    } else if (own.is_untouched) {
      // What a lane's first job declares as a restart may be its initial state.
      for (const auto& file : own.files) {
        if (std::ranges::binary_search(own.own, file.path) && (!file.is_restart || campaign_.lanes().previous(job)))
          leftovers.emplace_back(job, file.path);
      }
    }
  }
}

// Only the named jobs' descendants lose their files to quarantine. Other jobs may have finished too.
void Adoption::spare_others_files(const std::vector<JobId>& named) {
  const auto descendants = graph_.with_descendants(named);
  const std::set<JobId> later(descendants.begin(), descendants.end());
  std::erase_if(leftovers, [&](const auto& leftover) { return !later.contains(leftover.first); });
}

void Adoption::survey(const std::vector<JobId>& named) {
  std::vector<JobId> in_order(graph_.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  std::ranges::stable_sort(in_order, {}, [&](JobId job) { return graph_.depth(job); });
  read_jobs();
  find_files();
  if (named.empty()) read_markers();
  for (const JobId job : named) jobs_[job].is_finished = true;
  for (const JobId job : goes_by_markers ? std::span<const JobId>() : std::span<const JobId>(in_order)) {
    auto& own = jobs_[job];
    own.is_finished = own.is_finished || (named.empty() && own.is_untouched && own.has_all && !own.own.empty());
  }
  // A job that has finished shows that its ancestors have, though their files may have been tidied away.
  for (const JobId job : std::views::reverse(in_order)) {
    if (!jobs_[job].is_finished) continue;
    for (const auto& parent : graph_.parents(job)) {
      if (parent.condition == 0 && (!goes_by_markers || is_transfer(parent.job))) jobs_[parent.job].is_finished = true;
    }
  }
  for (const JobId job : named) {
    const auto is_finished = [&](const graph::Link& child) {
      return jobs_[child.job].is_finished || jobs_[child.job].is_sealed;
    };
    const auto next = campaign_.lanes().next(job);
    const bool may_be_tidied = next ? is_finished({*next}) : std::ranges::any_of(graph_.children(job), is_finished);
    if (jobs_[job].is_sealed || jobs_[job].has_all || may_be_tidied || !campaign_.declares(job).globs) continue;
    throw UserError("{} lacks files that its SEAL names, in {}. Select only jobs that have finished.", graph_.name(job),
                    campaign_.files(job).work_dir.string());
  }
  find_defects();
  drop_doubtful(in_order, {named.begin(), named.end()});
  for (const JobId job : finished) check_shared_files(job);
  share_out_files(in_order);
  if (!named.empty()) spare_others_files(named);
}

void Adoption::seal(const std::function<void(JobId)>& on_sealed) {
  for (std::size_t site = 1; site < campaign_.sites.size(); ++site)
    ledger_at(site).claim_folder(campaign_id(campaign_.layout));
  for (const JobId job : finished) {
    const auto site = campaign_.site_of(job);
    journal::Seal seal{.sealed = host::now(), .snapshot = {jobs_[job].files}};
    if (!seal.snapshot.files.empty())
      seal.snapshot = journal::decode<journal::Snapshot>(
          machines_.run_runner(site, "hash", journal::encode(seal.snapshot)), "the runner's report");
    for (const auto& parent : graph_.parents(job)) {
      if (seal.snapshot.parents.size() == kMostListed) break;
      const auto name = graph_.name(parent.job);
      if (const auto used = ledger_.seal(name)) seal.snapshot.parents.push_back({name, used->digest});
    }
    seal.digest = runner::digest_of(seal.snapshot);
    // The copy here holds only what the cluster has, which may be from an adoption that was cut short.
    const auto own_name = graph_.name(job);
    auto there = ledger_at(site);
    there.append(own_name, journal::Sealed{seal});
    if (site != kHere) ledger_.put_back(there.block(own_name));
    set_completed_marker(campaign_, job, machines_.at(site), true);
    on_sealed(job);
  }
  for (const auto& [job, path] : leftovers) {
    const auto files = campaign_.files(job);
    if (ledger_.read(graph_.name(job)).attempts.empty())
      machines_.at(campaign_.site_of(job))
          .move_aside(path, journal::Aside{files.aside_dir}.quarantined(graph_.name(job), 0, path, files.work_dir));
  }
}

}  // namespace stint::ops
