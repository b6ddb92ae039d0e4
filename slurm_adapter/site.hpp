#pragma once

#include <map>

#include "slurm_adapter/replies.hpp"

// What a site's Slurm says of its own settings.
namespace stint::slurm {

// The lines of `scontrol show config`, by key.
std::map<std::string, std::string> parse_config(std::string_view text);

// The lowest limit in the rows of `sacctmgr -nP`, whose first column is a name. If `names` are given, only their rows
// count.
std::optional<std::int64_t> lowest_limit(std::string_view text, const Strings& names = {});

}  // namespace stint::slurm
