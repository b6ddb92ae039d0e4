#pragma once

#include "engine/campaign/campaign.hpp"

// Keeps two campaigns from working on the same files.
namespace stint::ops {

enum class Claiming {
  afresh,
  with_files  // What a deleted campaign has left is wanted, as by `stint adopt`.
};

// Marks the campaign's folders as its own. Throws, with the remedy, if its files can meet those of a campaign that
// still exists, or if it would start from what a deleted one has left. It ends the jobs of one that was deleted from
// its own run directory.
void claim_folders(const Campaign& campaign, Claiming claiming);

inline constexpr const char* kMarkersFolder = ".stint/campaigns";
// The folders that get such a mark, in their kMarkersFolder.
std::set<std::filesystem::path> folders_to_mark(const Campaign& campaign);
void release_folders(const Campaign& campaign);

// For a trial, which puts whole folders back: throws if another campaign works in one of them.
void require_folders_unused(const Campaign& campaign);

// After its run directory has moved.
void move_folder_claims(const Campaign& campaign, const std::filesystem::path& old_run_dir);

// For one that is under way. Throws if a later campaign has begun on the same files, which are then that one's.
void require_folders_kept(const Campaign& campaign);

}  // namespace stint::ops
