#pragma once

#include <regex.h>

#include "base/text.hpp"

namespace stint {

// An extended regular expression, as grep -E takes it.
class Pattern {
 public:
  // Throws a UserError that says what is wrong with it.
  explicit Pattern(const std::string& text);
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { ::regfree(&compiled_); }

  [[nodiscard]] bool is_in_any(const Strings& lines) const;

 private:
  regex_t compiled_{};
};

}  // namespace stint
