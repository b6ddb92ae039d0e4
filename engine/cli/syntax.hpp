#pragma once

#include "base/text.hpp"

namespace stint::cli {

// An option, or an argument if it has no flags.
struct Parameter {
  Strings flags;      // With their dashes.
  std::string value;  // As the help shows it, such as RUN. Empty for an option that takes none.
  Strings choices;
  std::string help;
  bool is_required = false;
  bool repeats = false;
};

// A command as the parser knows it. Completion and the man page are made from this, so they cannot go stale.
struct Syntax {
  std::string name;
  std::string summary;
  std::string more;
  std::vector<Parameter> arguments;
  std::vector<Parameter> options;
  std::vector<Syntax> commands;
};

}  // namespace stint::cli
