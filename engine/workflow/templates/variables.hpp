#pragma once

#include <optional>
#include <string>

#include "engine/workflow/templates/scope.hpp"

namespace stint::workflow {

// The value of %NAME% for one job, with the name in upper case. Nothing if there is no such variable.
std::optional<std::string> variable_value(Scope& scope, const std::string& name);

// The names that a misspelt one could have meant.
Strings variable_names(Scope& scope);

// Reports the columns of MEMBERS_FROM that another variable would hide.
void check_columns(const Workflow& workflow, Diagnostics& diagnostics);

// Whether the variable goes by a member or a date, and the job has none.
bool is_of_absent_axis(Scope& scope, const std::string& name);

}  // namespace stint::workflow
