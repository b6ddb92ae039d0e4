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

// Whether that account has used up an allocation; or, if none is named, each of the user's has. The rows are those of
// sshare: "account|user|limits|usage", with lists such as "cpu=600,billing=0".
bool is_spent(std::string_view shares, const std::string& account);

}  // namespace stint::slurm
