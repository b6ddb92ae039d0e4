#pragma once

#include <fmt/core.h>

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace stint::workflow {

// Where something was written. Lines and columns count from 1; 0 means unknown.
struct Origin {
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;
};

Origin origin_in(std::string file, int line = 0, int column = 0);
std::string to_string(const Origin& origin);

enum class Severity {
  warning,
  waits,       // Its jobs would be queued until a person acts: an error in `check` only.
  unrunnable,  // Sound, but this stint cannot run it: an error in `run` only.
  ambiguous,   // An error in the files of a workflow. One that is frozen goes on as it has been read.
  doubtful,    // Likely a typo: an error, unless the workflow says that it was written for Autosubmit.
  error
};

struct Diagnostic {
  Severity severity;
  Origin where;
  std::string message;
};

// An error after which reading on would make no sense.
class Fatal : public UserError {
 public:
  template <class... Args>
  Fatal(Origin at, fmt::format_string<Args...> format, Args&&... args)
      : UserError(format, std::forward<Args>(args)...), where(std::move(at)) {}
  Origin where;
};

// Collects what is wrong with a workflow, so that all of it can be shown at once.
class Diagnostics {
 public:
  template <class... Args>
  void add(Severity severity, const Origin& where, fmt::format_string<Args...> format, Args&&... args) {
    add({severity, where, fmt::format(format, std::forward<Args>(args)...)});
  }
  template <class... Args>
  void error(const Origin& where, fmt::format_string<Args...> format, Args&&... args) {
    add(Severity::error, where, format, std::forward<Args>(args)...);
  }
  template <class... Args>
  void warn(const Origin& where, fmt::format_string<Args...> format, Args&&... args) {
    add(Severity::warning, where, format, std::forward<Args>(args)...);
  }
  // Drops a repeat: every job of a section makes the same mistakes.
  void add(Diagnostic diagnostic);

  [[nodiscard]] const std::vector<Diagnostic>& all() const { return all_; }
  [[nodiscard]] bool has_errors() const;

 private:
  std::vector<Diagnostic> all_;
  std::set<std::string> seen_;
};

// ` Did you mean "SIM"?`, or nothing if no candidate is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace stint::workflow
