#pragma once

#include <map>

#include "base/text.hpp"

namespace stint {

// How many new files a glob must match. A count of 0 means one or more.
struct Expected {
  int count = 0;
  bool is_optional = false;

  [[nodiscard]] bool is_met_by(std::int64_t found) const {
    return found == 0 ? is_optional : count == 0 || found == count;
  }
};

// In a glob of a model's own checkpoints, this stands for the time or step that names each set.
inline constexpr std::string_view kTimeMark = "<TIME>";

// The sets of files that a model writes by itself, and can go on from.
struct OwnCheckpoints {
  Strings globs;
  int count = 0;
  std::string verify;
  Strings pointers;  // Files that the job writes anew when it resumes.
};

// What a job's SEAL and RECOVERY say of its files, from the workflow to the runner. Globs start in its work folder.
struct FileRules {
  Strings restarts;
  Strings outputs;
  Strings state;
  std::map<std::string, Expected> expected;  // By glob, where it is not the default.
  bool takes_declarations = false;
  bool seals_all = false;  // SEAL: auto.
  Strings ignored;
  bool is_tracked = true;
  Strings inputs;
  Strings consumes;
  Strings watched;
  OwnCheckpoints checkpoints;
  std::string verify;  // These are shell commands.
  std::string fingerprint;
  std::string on_rollback;
  std::string on_warning;

  [[nodiscard]] bool lists_restarts() const { return !restarts.empty() || !state.empty() || takes_declarations; }
  [[nodiscard]] bool lists_files() const { return lists_restarts() || !outputs.empty(); }
  [[nodiscard]] bool has_restarts() const { return lists_restarts() || seals_all; }
  [[nodiscard]] bool has_outputs() const { return !outputs.empty() || takes_declarations || seals_all; }
  [[nodiscard]] bool has_files() const { return has_restarts() || has_outputs(); }
};

}  // namespace stint
