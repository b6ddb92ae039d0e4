#pragma once

#include <memory>

#include "engine/campaign/campaign.hpp"

namespace stint {

bool is_run_directory(const std::filesystem::path& folder);
// Throws, with the remedy, if the folder holds no campaign.
journal::Layout open_run_directory(const std::filesystem::path& folder);

// Throws unless the campaign's folder is new, empty, or a run directory.
void check_run_directory(const journal::Layout& layout);
// Marks its root dirs as its own. Throws if a campaign that still exists has one: each would overwrite the other's
// files.
void claim_root_dirs(const Campaign& campaign);

std::filesystem::path own_runner();
// Gives the campaign a copy of this stint's runner, which knows all that its daemon may order.
void install_runner(const journal::Layout& layout);
// Copies the project and the runner, and then writes the frozen workflow, which makes the folder a run directory.
void freeze(const Campaign& campaign);
// The files of the project that differ from the campaign's copies, by their paths inside it.
std::vector<std::filesystem::path> changed_project_files(const workflow::Source& current,
                                                         const workflow::Source& frozen);
// `into` is the project dir, or a folder from which they will be moved there.
void copy_project_files(const workflow::Source& source, const std::vector<std::filesystem::path>& names,
                        const std::filesystem::path& into);

// Whether any slot was ever started or queued. Until then the workflow may be frozen anew.
bool has_begun(const journal::Layout& layout);

workflow::Source frozen_source(const journal::Layout& layout);
// Throws for a copy of a run directory.
void check_not_moved(const workflow::Source& frozen, const journal::Layout& layout);
std::unique_ptr<Campaign> frozen_campaign(const journal::Layout& layout);
// What tells this campaign's Slurm jobs from those of others with the same EXPID.
std::string campaign_id(const journal::Layout& layout);

}  // namespace stint
