#pragma once

#include <map>

#include "engine/workflow/source.hpp"

namespace stint::workflow {

// The file that EXPERIMENT.MEMBERS_FROM names: a row for each member, and a column for each variable.
struct MemberTable {
  Strings members;
  std::map<std::string, Strings> columns;  // By variable, with a value for each member.
  Origin header;
};

MemberTable read_member_table(const TextFile& file, Diagnostics& diagnostics);

}  // namespace stint::workflow
