#include "engine/ops/folder_claims.hpp"

#include <unistd.h>

#include <thread>

#include "base/json.hpp"
#include "base/paths.hpp"
#include "engine/campaign/run_directory.hpp"
#include "engine/campaign/state_folder.hpp"
#include "engine/ops/footprint.hpp"
#include "engine/ops/registry.hpp"
#include "host/process.hpp"
#include "spec/glob_overlap.hpp"

namespace stint::ops {
namespace {

namespace fs = std::filesystem;

constexpr int kMarkerFormat = 1;

// Other users' campaigns, and deleted ones, show only by these files in their folders.
struct Marker {
  fs::path file;
  std::string run_dir;
  Footprint footprint;
};

// In these folders, and above them.
std::vector<Marker> markers_around(const std::set<fs::path>& own_folders) {
  std::set<fs::path> folders;
  for (auto folder : own_folders) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) folders.insert(folder / kMarkersFolder);
  }
  std::vector<Marker> markers;
  for (const auto& folder : folders) {
    for (const auto& name : ::access(folder.c_str(), R_OK) == 0 ? host::list_folder(folder) : Strings{}) {
      const auto file = folder / name;
      if (::access(file.c_str(), R_OK) != 0) continue;
      const auto json = load_document(host::read_file(file).value_or(""), kMarkerFormat, file.string());
      markers.push_back({file, json.value("run_dir", ""), {json.value("globs", std::set<std::string>{})}});
    }
  }
  return markers;
}

void require_apart(const Footprint& own, const Footprint& other, const std::string& others_run_dir) {
  const auto glob = own.meeting(other);
  if (!glob) return;
  throw UserError(
      "{0} holds the files of another campaign, the one in {1}. Give each campaign a folder of its own, as by "
      "%DEFAULT.EXPID% in WORKDIR and another DEFAULT.EXPID. If that campaign is over and its files may be "
      "overwritten, delete or rename {1}.",
      fs::path(fixed_start(*glob)).parent_path().string(), others_run_dir);
}

std::int64_t time_of(const fs::path& file) { return host::stamp_of(file).value_or(host::FileStamp{}).modified_ns; }

// The run directories of this user's other campaigns, from the registry.
Strings others_listed(const fs::path& own_run_dir, std::int64_t begun_after_ns) {
  auto run_dirs = has_registry() ? registered_campaigns() : Strings{};
  std::erase_if(run_dirs, [&](const std::string& run_dir) {
    const auto id = journal::Layout{run_dir}.id();
    return real_path(run_dir) == own_run_dir || ::access(id.c_str(), R_OK) != 0 || time_of(id) <= begun_after_ns;
  });
  return run_dirs;
}

Footprint outside_run_directory(const Campaign& campaign) {
  return footprint_of(campaign, [&](const std::string& folder) { return !path_below(folder, campaign.layout.root); });
}

void require_apart_from_listed(const Footprint& own, const Strings& run_dirs) {
  for (const auto& run_dir : own.globs.empty() ? Strings{} : run_dirs) {
    std::unique_ptr<Campaign> other;
    try {
      if (is_run_directory(run_dir)) other = frozen_campaign({run_dir});
    } catch (const std::exception&) {  // One that cannot be opened runs no more, and its markers still count.
      continue;
    }
    if (other)
      require_apart(own, footprint_of(*other, [&](const auto& folder) { return own.reaches(folder); }), run_dir);
  }
}

// Another user's run directory may be closed to us.
bool still_exists(const fs::path& run_dir) {
  std::error_code closed;
  return fs::exists(journal::Layout{run_dir}.lease(), closed) || closed == std::errc::permission_denied;
}

Strings slurm_jobs_of(const fs::path& run_dir) {
  host::LocalHost host;
  return host::find_program("squeue") ? slurm::Client(host).jobs_started_in(run_dir / "slots") : Strings{};
}

// Their scripts would write among the new campaign's files, and nothing can come of them.
void end_jobs_of_deleted(const Campaign& campaign) {
  const auto run_dir = campaign.layout.root.string();
  if (const auto ids = slurm_jobs_of(run_dir); !ids.empty()) {
    fmt::print(stderr, "stint: cancelling Slurm job {}, of the campaign that was deleted from {}\n", join(ids, " "),
               run_dir);
    host::LocalHost host;
    slurm::Client(host).cancel(ids);
  }
  // A runner on this machine stops at its next heartbeat.
  const auto patience = host::now() + Time{300 + 3 * campaign.config.heartbeat_seconds} * kSecond;
  for (Time pause = 100; !slurm_jobs_of(run_dir).empty() || !host::processes_marked("STINT_RUN_DIR=" + run_dir).empty();
       pause = std::min(2 * pause, 5 * kSecond)) {
    if (host::now() > patience)
      throw Failure("jobs of the campaign that was deleted from {} are still running. Try again once they have ended.",
                    run_dir);
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
}

// Throws if a deleted campaign still has Slurm jobs. They are not cancelled, since its run directory may merely be
// unmounted on this login node.
void require_no_jobs(const Marker& deleted) {
  if (const auto ids = slurm_jobs_of(deleted.run_dir); !ids.empty())
    throw UserError("the campaign {} is gone, but its jobs still work in this one's folders. To end them: scancel {}",
                    deleted.run_dir, join(ids, " "));
}

void require_no_leftovers(const Footprint& own, const Marker& deleted) {
  const auto marked = time_of(deleted.file);
  GlobIndex<bool> index;
  for (const auto& glob : deleted.footprint.globs) index.add(glob, true);
  for (const auto& glob : own.carried) {
    for (const auto& path : index.meeting(glob).empty() ? Strings{} : host::glob_files("/", glob)) {
      if (time_of(path) < marked) continue;
      throw UserError(
          "{} was written after the campaign {} had begun there, whose run directory is gone. This one would go on "
          "from that file, so remove it, and whatever else that campaign has left. To start from the files as they "
          "are: rm {}",
          path, deleted.run_dir, shell_quote(deleted.file.string()));
    }
  }
}

void mark_folders(const Campaign& campaign, const Footprint& own, const fs::path& old_run_dir) {
  try {
    for (const auto& folder : folders_to_mark(campaign)) {
      host::write_file(
          folder / kMarkersFolder / key_of(campaign.layout),
          dump_document({{"run_dir", campaign.layout.root.string()}, {"globs", own.globs}}, kMarkerFormat));
      if (!old_run_dir.empty()) host::remove_file(folder / kMarkersFolder / key_of({old_run_dir}));
    }
  } catch (const Failure&) {  // Only the compute nodes may be able to write there.
    return;
  }
}

}  // namespace

std::set<fs::path> folders_to_mark(const Campaign& campaign) {
  std::set<fs::path> folders;
  for (std::size_t section = 0; section < campaign.workflow.sections.size(); ++section) {
    const auto job = campaign.graph.section_begin(section);
    if (job == campaign.graph.section_end(section) || campaign.site_of(job) != kHere) continue;
    const auto files = campaign.files(job);
    const auto root = files.log_dir.parent_path();
    const auto folder = real_path(path_below(files.work_dir, root) ? root : files.work_dir);
    // Do not create a WORKDIR that an earlier job may be meant to make, for example by copying a template folder.
    std::error_code unseen;
    const bool may_make_it = path_below(files.work_dir, root) || campaign.graph.parents(job).empty();
    if (!path_below(folder, campaign.layout.root) && (may_make_it || fs::is_directory(folder, unseen)))
      folders.insert(folder);
  }
  return folders;
}

void release_folders(const Campaign& campaign) {
  for (const auto& folder : folders_to_mark(campaign))
    host::remove_file(folder / kMarkersFolder / key_of(campaign.layout));
}

void require_folders_kept(const Campaign& campaign) {
  const auto begun = time_of(campaign.layout.id());
  const auto listed = others_listed(campaign.layout.root, begun);
  auto markers = markers_around(folders_to_mark(campaign));
  std::erase_if(markers, [&](const Marker& marker) {
    return marker.run_dir == campaign.layout.root || time_of(marker.file) <= begun || !still_exists(marker.run_dir);
  });
  if (listed.empty() && markers.empty()) return;
  const auto own = outside_run_directory(campaign);
  require_apart_from_listed(own, listed);
  for (const auto& marker : markers) require_apart(own, marker.footprint, marker.run_dir);
}

void require_folders_unused(const Campaign& campaign) {
  const auto folders = folders_to_mark(campaign);
  for (const auto& marker : markers_around(folders)) {
    if (marker.run_dir != campaign.layout.root && still_exists(marker.run_dir))
      throw UserError(
          "the campaign in {} works in {}, so nothing is tried there. Give the trial a folder of its own, as by --set "
          "DEFAULT.EXPID=trial if that is in the path, or by another WORKDIR.",
          marker.run_dir, marker.file.parent_path().parent_path().parent_path().string());
  }
  require_apart_from_listed(outside_run_directory(campaign), others_listed(campaign.layout.root, 0));
}

void claim_folders(const Campaign& campaign, Claiming claiming) {
  const auto& run_dir = campaign.layout.root;
  claim_root_dirs(campaign);
  const auto own = outside_run_directory(campaign);
  require_apart_from_listed(own, others_listed(run_dir, 0));
  const auto folders = folders_to_mark(campaign);
  auto markers = markers_around(folders);
  const auto is_own = [&](const Marker& marker) { return marker.run_dir == run_dir; };
  if (!still_exists(run_dir) && (is_registered(campaign.layout) || std::ranges::any_of(markers, is_own)))
    end_jobs_of_deleted(campaign);
  for (const auto& marker : markers) {
    if (still_exists(marker.run_dir)) {
      if (!is_own(marker)) require_apart(own, marker.footprint, marker.run_dir);
    } else if (own.meeting(marker.footprint)) {
      require_no_jobs(marker);
      if (claiming == Claiming::afresh) require_no_leftovers(own, marker);
    }
  }
  mark_folders(campaign, own, {});
}

void move_folder_claims(const Campaign& campaign, const fs::path& old_run_dir) {
  claim_root_dirs(campaign);
  mark_folders(campaign, outside_run_directory(campaign), old_run_dir);
}

}  // namespace stint::ops
