#include "engine/cli/adoption.hpp"

#include <numeric>
#include <ranges>

#include "engine/daemon/orders.hpp"
#include "engine/runner/attempt.hpp"

namespace stint::cli {
namespace {

records::Order declared(const daemon::Campaign& campaign, JobId job) {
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
    const auto history = ledger_.history(name);
    jobs_[*job].is_sealed = history.seal.has_value();
    jobs_[*job].is_untouched = history.attempts.empty() && !history.withdrawal && !history.seal;
  }
}

void Adoption::read_markers() {
  const auto& workflow = campaign_.workflow;
  std::set<host::Path> folders{workflow.source.workflow / "tmp",
                               workflow.source.workflow / "tmp" / ("LOG_" + workflow.expid)};
  for (std::size_t section = 0; section < workflow.sections.size(); ++section) {
    if (graph_.section_begin(section) < graph_.section_end(section))
      folders.insert(campaign_.files(graph_.section_begin(section)).log_dir);
  }
  const auto prefix = workflow.expid + "_";
  constexpr std::string_view kSuffix = "_COMPLETED";
  for (const auto& folder : folders) {
    for (const auto& name : std::filesystem::is_directory(folder) ? host::list_folder(folder) : Strings{}) {
      if (!name.starts_with(prefix) || !name.ends_with(kSuffix) || name.size() <= prefix.size() + kSuffix.size())
        continue;
      if (const auto job = graph_.find(name.substr(prefix.size(), name.size() - prefix.size() - kSuffix.size())))
        goes_by_markers = jobs_[*job].is_finished = true;
    }
  }
}

void Adoption::find_files() {
  std::unordered_map<std::string, int> users;
  for (JobId job = 0; job < graph_.size(); ++job) {
    if (!campaign_.declares(job).files()) continue;
    const auto order = declared(campaign_, job);
    runner::Keeper keeper(site_, ledger_, order, 0);
    const runner::Workspace workspace(keeper);
    auto& found = jobs_[job];
    found.files = workspace.declared_files();
    found.has_all = !found.files.empty() && workspace.has_every_file();
    for (const auto& file : found.files) ++users[file.path];
  }
  for (auto& job : jobs_) {
    for (const auto& file : job.files) {
      if (users[file.path] == 1 && file.has_content() && !file.is_state) job.own.push_back(file.path);
    }
  }
}

std::optional<std::string> Adoption::doubt_of(JobId job, bool is_last) {
  const auto& own = jobs_[job];
  for (const auto& path : own.own) {
    if (const auto defect = site_.defect_of(path)) return fmt::format("{} is not whole: {}", path, *defect);
  }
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
    const auto attempts =
        own.is_untouched ? std::vector<records::Attempt>{} : ledger_.history(graph_.name(job)).attempts;
    const auto next = campaign_.lanes().next(job);
    auto doubt = !attempts.empty() && !attempts.back().ending
                     ? "it is running"
                     : doubt_of(job, !vouched.contains(job) && (!next || !jobs_[*next].is_finished));
    if (const auto parent = std::ranges::find_if(graph_.parents(job), lacks);
        !doubt && parent != graph_.parents(job).end())
      doubt = fmt::format("its parent {} is not finished", graph_.name(parent->job));
    own.is_finished = !doubt;
    if (doubt) doubts.push_back(fmt::format("{} is not adopted: {}", graph_.name(job), *doubt));
    if (!doubt) finished.push_back(job);
  }
}

// A file that several jobs' globs match goes to the last of them.
void Adoption::share_out_files(const std::vector<JobId>& in_order) {
  std::set<std::string> taken;
  for (const JobId job : std::views::reverse(in_order)) {
    auto& own = jobs_[job];
    if (own.is_finished || own.is_sealed) {
      const auto waits = [&](const graph::Link& child) {
        // Only the first chunk reads what a job without a chunk has made.
        const bool is_near = graph_.place(job).chunk != graph::Place::kNone || !campaign_.lanes().previous(child.job);
        return is_near && !jobs_[child.job].is_finished && !jobs_[child.job].is_sealed;
      };
      const auto& declares = campaign_.declares(job);
      if (!own.is_sealed && declares.files() && !own.has_all && std::ranges::any_of(graph_.children(job), waits))
        doubts.push_back(fmt::format("{} is adopted, but lacks files that it declares, and that its children may need",
                                     graph_.name(job)));
      std::erase_if(own.files, [&](const records::FileRecord& file) { return !taken.insert(file.path).second; });
    } else if (own.is_untouched) {
      // What a lane's first job declares as a restart may be its initial state.
      for (const auto& file : own.files) {
        if (std::ranges::binary_search(own.own, file.path) && (!file.is_restart || campaign_.lanes().previous(job)))
          leftovers.emplace_back(job, file.path);
      }
    }
  }
}

void Adoption::survey(const std::vector<JobId>& named) {
  if (campaign_.sites.size() > 1) {
    throw UserError(
        "stint adopts only files on its own machine. Run it on {0}, with --set PLATFORMS.{0}.HOST=localhost.",
        campaign_.sites[1].name);
  }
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
    if (goes_by_markers || !jobs_[job].is_finished) continue;
    for (const auto& parent : graph_.parents(job))
      jobs_[parent.job].is_finished = jobs_[parent.job].is_finished || parent.condition == 0;
  }
  for (const JobId job : named) {
    const auto is_finished = [&](const graph::Link& child) {
      return jobs_[child.job].is_finished || jobs_[child.job].is_sealed;
    };
    const auto next = campaign_.lanes().next(job);
    const bool may_be_tidied = next ? is_finished({*next}) : std::ranges::any_of(graph_.children(job), is_finished);
    if (jobs_[job].is_sealed || jobs_[job].has_all || may_be_tidied || !campaign_.declares(job).files()) continue;
    throw UserError("{} lacks files that its SEAL names, in {}. Select only jobs that have finished.", graph_.name(job),
                    campaign_.files(job).work_dir.string());
  }
  drop_doubtful(in_order, {named.begin(), named.end()});
  share_out_files(in_order);
}

void Adoption::seal(const std::function<void(JobId)>& on_sealed) {
  for (const JobId job : finished) {
    const auto order = declared(campaign_, job);
    records::Seal seal{.sealed = site_.now(), .snapshot = {jobs_[job].files}};
    runner::Keeper(site_, ledger_, order, 0).hash_whole(seal.snapshot.files);
    for (const auto& parent : graph_.parents(job)) {
      if (seal.snapshot.parents.size() == daemon::kMostListed) break;
      const auto name = graph_.name(parent.job);
      if (const auto used = ledger_.seal(name)) seal.snapshot.parents.push_back({name, used->digest});
    }
    seal.digest = runner::digest_of(seal.snapshot);
    ledger_.put_seal(order.job, seal);
    on_sealed(job);
  }
  for (const auto& [job, path] : leftovers) {
    const auto files = campaign_.files(job);
    if (ledger_.history(graph_.name(job)).attempts.empty())
      host::move_aside(path, records::Aside{files.aside_dir}.quarantined(graph_.name(job), 0, path, files.work_dir));
  }
}

}  // namespace stint::cli
