#pragma once

#include "engine/workflow/templates/scope.hpp"
#include "spec/file_rules.hpp"

// The keys of SEAL and RECOVERY that name files or commands.
namespace stint::workflow {

struct Retention {
  int last = 1;
  int every = 0;
};

FileRules read_file_rules(Scope& scope);
std::optional<Retention> read_retention(Scope& scope);
bool seals_files(const Workflow& workflow, const Node& section);
// Whether a value of SEAL is the word auto.
bool is_auto(const Node* seal);

// A text, or a list of them.
Strings read_texts(Scope& scope, std::string_view key);

}  // namespace stint::workflow
