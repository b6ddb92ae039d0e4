#include "engine/cli/folder_claims.hpp"

#include <unistd.h>

#include <thread>

#include "engine/cli/registry.hpp"
#include "engine/daemon/readers.hpp"
#include "engine/daemon/run_directory.hpp"
#include "host/process.hpp"
#include "support/glob_overlap.hpp"
#include "support/json.hpp"
#include "support/paths.hpp"
#include "transfer/sha256.hpp"

namespace stint::cli {
namespace {

namespace fs = std::filesystem;
using graph::JobId;

constexpr int kClaimFormat = 1;
constexpr const char* kClaimsFolder = ".stint/campaigns";

// What a campaign writes outside its run directory. Globs on another machine start with /HOST:.
struct Claim {
  std::string run_dir;
  std::set<std::string> globs;
  std::set<std::string> carried;  // Of those, the ones whose files go from one job to the next.
  std::set<fs::path> folders;     // Where its markers go.
};

class ClaimMaker {
 public:
  explicit ClaimMaker(const daemon::Campaign& campaign) : claim{campaign.layout.root}, campaign_(campaign) {
    constexpr JobId kMostJobs = 2000;
    const auto& graph = campaign.graph;
    for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
      const JobId first = graph.section_begin(section);
      const JobId end = graph.section_end(section);
      if (first == end || !add_job(first)) continue;
      if (campaign.site_of(first) == daemon::kHere) add_folder(first);
      // Each chunk of the first member, and the first of each other member.
      JobId added = 0;
      for (JobId job = first + 1; job < end && added < 2 * kMostJobs; ++job) {
        if (job < first + kMostJobs || !daemon::is_same_member(graph.place(job), graph.place(job - 1)))
          added += add_job(job) ? 1 : 0;
      }
    }
  }

  Claim claim;

 private:
  [[nodiscard]] bool is_outside(const fs::path& path) const { return !path_below(path, campaign_.layout.root); }

  void add_folder(JobId job) {
    const auto files = campaign_.files(job);
    const auto root = files.log_dir.parent_path();
    const auto folder = path_below(files.work_dir, root) ? root : files.work_dir;
    // An earlier job may be meant to make it, as a copy of a template.
    std::error_code unseen;
    if (is_outside(folder) &&
        (folder == root || campaign_.graph.parents(job).empty() || fs::is_directory(folder, unseen)))
      claim.folders.insert(real_path(folder));
  }

  // Links in its folders are resolved, so that two names of one folder meet.
  std::string resolved(JobId job, const std::string& glob) {
    if (const auto site = campaign_.site_of(job); site != daemon::kHere)
      return "/" + campaign_.sites[site].login.hosts.at(0) + ":" + glob;
    const auto folder = fs::path(fixed_start(glob)).parent_path().string();
    const auto [known, is_new] = real_folders_.try_emplace(folder);
    if (is_new) known->second = host::escape_glob(real_path(folder).string());
    return known->second + glob.substr(std::min(host::escape_glob(folder).size(), glob.size()));
  }

  // False if all of its files lie in the run directory.
  bool add_job(JobId job) {
    const auto files = campaign_.files(job);
    auto globs = campaign_.sealed_globs(job);
    if (const auto& archive = files.archive; archive && archive->purge && archive->sealed.empty()) {
      if (archive->from.is_absolute()) globs.push_back(host::escape_glob(archive->from.string()) + "/");
    } else if (!archive && globs.empty()) {
      // Without a SEAL, sections of one name in one folder are taken to write the same files.
      const auto& name = campaign_.workflow.sections[campaign_.graph.section_of(job)].name;
      globs.push_back(host::whole_glob(files.work_dir, fmt::format("<the files of {}>", host::escape_glob(name))));
    }
    std::erase_if(globs, [&](const std::string& glob) { return !is_outside(fixed_start(glob) + "x"); });
    const auto next = campaign_.lanes().previous(job) ? std::nullopt : campaign_.lanes().next(job);
    const auto of_next = next ? campaign_.sealed_globs(*next) : Strings{};
    for (const auto& glob : globs) {
      claim.globs.insert(resolved(job, glob));
      const auto is_it = [&](const std::string& state) { return host::whole_glob(files.work_dir, state) == glob; };
      if (std::ranges::any_of(files.rules.state, is_it) || std::ranges::count(of_next, glob) > 0)
        claim.carried.insert(resolved(job, glob));
    }
    return !globs.empty();
  }

  const daemon::Campaign& campaign_;
  std::map<std::string, std::string> real_folders_;
};

// One of `own` that can match a file of the other campaign's.
std::optional<std::string> first_meeting(const std::set<std::string>& own, const std::set<std::string>& others) {
  GlobIndex<bool> index;
  for (const auto& glob : others) index.add(glob, true);
  for (const auto& glob : own) {
    for (const auto* other : index.meeting(glob)) {
      const bool is_undeclared = contains(glob, "<the files of ") || contains(other->glob, "<the files of ");
      if (!is_undeclared || glob == other->glob || glob.ends_with('/') || other->glob.ends_with('/')) return glob;
    }
  }
  return std::nullopt;
}

void require_apart(const Claim& own, const Claim& other) {
  const auto glob = first_meeting(own.globs, other.globs);
  if (!glob) return;
  throw UserError(
      "{1} holds the files of another campaign, the one in {0}. Give this one another WORKDIR or DEFAULT.EXPID, so "
      "that they work apart. If that campaign is over and its files may be overwritten, delete or rename {0}.",
      other.run_dir, fs::path(fixed_start(*glob)).parent_path().string());
}

// Another user's run directory may be closed to us.
bool still_exists(const std::string& run_dir) {
  std::error_code closed;
  return fs::exists(records::Layout{run_dir}.lease(), closed) || closed == std::errc::permission_denied;
}

// Its scripts would write among the new campaign's files, and nothing can come of them.
void end_jobs_of_deleted(const daemon::Campaign& campaign, const std::string& run_dir) {
  host::LocalHost host;
  slurm::Client slurm(host);
  const auto slots = fs::path(run_dir) / "slots";
  const auto jobs = [&] { return host::find_program("squeue") ? slurm.jobs_started_in(slots) : Strings{}; };
  if (const auto ids = jobs(); !ids.empty()) {
    fmt::print(stderr, "stint: cancelling Slurm job {}, of the campaign that was deleted from {}\n", join(ids, " "),
               run_dir);
    slurm.cancel(ids);
  }
  // A runner on this machine stops at its next heartbeat.
  const auto patience = host::now() + Time{300 + 3 * campaign.config.heartbeat_seconds} * kSecond;
  for (Time pause = 100; !jobs().empty() || !host::processes_marked("STINT_RUN_DIR=" + run_dir).empty();
       pause = std::min(2 * pause, 5 * kSecond)) {
    if (host::now() > patience)
      throw Failure("jobs of the campaign that was deleted from {} are still running. Try again once they have ended.",
                    run_dir);
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
}

void require_no_leftovers(const Claim& own, const Claim& deleted, const fs::path& marker) {
  const auto claimed = host::stamp_of(marker).value_or(host::FileStamp{}).modified_ns;
  GlobIndex<bool> index;
  for (const auto& glob : deleted.globs) index.add(glob, true);
  for (const auto& glob : own.carried) {
    for (const auto& path : index.meeting(glob).empty() ? Strings{} : host::glob_files("/", glob)) {
      if (host::stamp_of(path).value_or(host::FileStamp{}).modified_ns < claimed) continue;
      throw UserError(
          "{} was written while the deleted campaign {} worked there, and this one would go on from it. Remove what "
          "that campaign has left. To start from the files as they are: rm {}",
          path, deleted.run_dir, shell_quote(marker.string()));
    }
  }
}

Strings other_campaigns() {
  try {
    return registered_campaigns();
  } catch (const Failure&) {  // There is no home folder.
    return {};
  }
}

// Other users' campaigns, and deleted ones, show only by the markers in their folders.
std::map<fs::path, Claim> markers_around(const Claim& own) {
  std::set<fs::path> folders;
  for (auto folder : own.folders) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) folders.insert(folder / kClaimsFolder);
  }
  std::map<fs::path, Claim> markers;
  for (const auto& folder : folders) {
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder, absent)) {
      if (entry.path().filename().string().starts_with('.') || ::access(entry.path().c_str(), R_OK) != 0) continue;
      const auto json = load_document(host::read_file(entry).value_or(""), kClaimFormat, entry.path().string());
      markers[entry] = {json.value("run_dir", ""), json.value("globs", std::set<std::string>{})};
    }
  }
  return markers;
}

}  // namespace

void claim_folders(const daemon::Campaign& campaign, Claiming claiming) {
  daemon::claim_root_dirs(campaign);
  const auto own = ClaimMaker(campaign).claim;
  std::set<std::string> deleted;
  if (!still_exists(own.run_dir) && is_registered(campaign.layout)) deleted.insert(own.run_dir);
  for (const auto& run_dir : own.globs.empty() ? Strings{} : other_campaigns()) {
    std::optional<Claim> other;
    try {
      if (run_dir != own.run_dir && daemon::is_run_directory(run_dir))
        other = ClaimMaker(*daemon::frozen_campaign({run_dir})).claim;
    } catch (const std::exception&) {  // One that cannot be opened runs no more, and its markers still count.
      continue;
    }
    if (other) require_apart(own, *other);
  }
  auto markers = markers_around(own);
  std::erase_if(markers, [&](const auto& marker) {
    const auto& other = marker.second;
    const bool exists = still_exists(other.run_dir);
    if (exists && other.run_dir != own.run_dir) require_apart(own, other);
    return exists || !first_meeting(own.globs, other.globs);
  });
  for (const auto& [marker, other] : markers) deleted.insert(other.run_dir);
  for (const auto& run_dir : deleted) end_jobs_of_deleted(campaign, run_dir);
  for (const auto& [marker, other] : markers) {
    if (claiming == Claiming::afresh) require_no_leftovers(own, other, marker);
  }
  try {
    for (const auto& folder : own.folders)
      host::write_file(folder / kClaimsFolder / transfer::sha256_of_text(own.run_dir).substr(0, 16),
                       dump_document({{"run_dir", own.run_dir}, {"globs", own.globs}}, kClaimFormat));
  } catch (const Failure&) {  // Only the compute nodes may be able to write there.
    return;
  }
}

}  // namespace stint::cli
