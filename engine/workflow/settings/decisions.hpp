#pragma once

#include "base/time.hpp"
#include "engine/workflow/templates/scope.hpp"

namespace stint::workflow {

// The keys with which a campaign decides its own course.

// Empty if the section has none.
std::string read_until(Scope& scope);

struct WaitFor {
  std::string file;  // A glob, from the work folder.
  std::optional<Time> time;
  std::string command;
  Time still = 10 * kSecond;
  std::optional<Time> timeout;
};
std::optional<WaitFor> read_wait_for(Scope& scope);

struct RemedyRule {
  std::string match;
  std::string command;
  int tries = 1;
  std::vector<const Node*> values;
};
std::vector<RemedyRule> read_remedies(Scope& scope);

void overrule_with(const RemedyRule& remedy, Scope& to);

struct Branch {
  std::filesystem::path run;
  std::string job;
};

std::optional<Branch> read_branch(Scope& scope);

}  // namespace stint::workflow
