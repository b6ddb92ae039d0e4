#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

namespace stint::workflow {

// One %NAME% in a text.
struct Placeholder {
  std::size_t offset = 0;
  std::string_view typed;    // With both percent signs.
  std::string_view written;  // The name alone, as typed.
  std::string name;          // In upper case.
  bool late = false;         // %^NAME%
  int width = 0;             // %NAME:03%
};

// The placeholder whose first % is at `offset`.
std::optional<Placeholder> placeholder_at(std::string_view text, std::size_t offset);

struct Filler {
  // The value, or nothing for a name that is not known.
  std::function<std::optional<std::string>(const Placeholder&)> value;
  // For a name that is not known: true to drop it, false to leave it as typed.
  std::function<bool(const Placeholder&)> drop_unknown;
  bool collapse_double_percent = false;
};

// Replaces placeholders, applying ^^, ,, and padding to their values. The pieces of a `date` format stay as typed.
std::string fill_placeholders(std::string_view text, const Filler& filler);

// The pieces between commas, except for those of a %NAME,,%.
Strings cut_at_commas(std::string_view text);

// True for what is likelier a piece of a date, printf or Slurm pattern than a name: %j_%, %s.%, %03d_%.
bool looks_like_format(std::string_view name);

// Whether it is a whole folder of a path, or narrows a wildcard, in a line that is no comment.
bool shapes_path(std::string_view text, const Placeholder& found);

}  // namespace stint::workflow
