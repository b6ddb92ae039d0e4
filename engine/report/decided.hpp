#pragma once

#include "engine/journal/records.hpp"

namespace stint::report {

// What a seal keeps of decisions, as names and values for people.
inline std::vector<std::pair<std::string, std::string>> decisions_of(const journal::Decided& decided) {
  std::vector<std::pair<std::string, std::string>> facts;
  if (!decided.until.empty()) facts.emplace_back("until_met", decided.until);
  if (!decided.remedy.empty()) facts.emplace_back("remedy", decided.remedy + ": " + join(decided.remedy_changes, "; "));
  if (!decided.left_out.empty()) facts.emplace_back("left_out", join(decided.left_out, " "));
  for (const auto& setting : decided.settings) facts.emplace_back("set", setting);
  if (decided.branch) facts.emplace_back("branched_from", decided.branch->job + " in " + decided.branch->run);
  return facts;
}

}  // namespace stint::report
