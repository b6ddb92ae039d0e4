#pragma once

#include <optional>

#include "base/text.hpp"
#include "engine/journal/layout.hpp"

// The variables that a campaign was started with. Its jobs get them from any shell, pass or login node.
namespace stint {

// This process's variables, without those that belong to one login. Sorted.
Strings lasting_variables();

// Nothing if it has none that this user may read.
std::optional<Strings> saved_environment(const journal::Layout& layout);
// Only the user can read them, here and in the second copy.
void save_environment(const journal::Layout& layout, const Strings& variables);
// From now on, the commands that this process starts get the saved variables, and this login's own.
void enter_environment(const journal::Layout& layout);

// The names of the variables in which the two differ.
Strings differing_variables(const Strings& one, const Strings& other);

}  // namespace stint
