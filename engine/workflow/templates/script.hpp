#pragma once

#include <string>
#include <vector>

#include "engine/workflow/templates/scope.hpp"

namespace stint::workflow {

enum class Language { bash, python, python2, r, other };

// From TYPE, else from the template's own #! line.
Language language_of(Scope& scope);

struct AdditionalFile {
  std::string name;  // Its name in the log dir.
  std::string text;
};

// What a job runs, filled in, with kFailCountMark for %FAIL_COUNT%.
struct Script {
  std::string interpreter;  // What follows #!
  std::string body;         // Empty for a job that only archives.
  std::vector<AdditionalFile> additional_files;
  [[nodiscard]] std::string text() const { return "#!" + interpreter + "\n" + body; }
};

Script read_script(Scope& scope);

}  // namespace stint::workflow
