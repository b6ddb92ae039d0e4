#pragma once

#include <optional>
#include <string>

#include "engine/workflow/workflow.hpp"

namespace stint::workflow {

// The variables that follow from a job's date, chunk and split. Nothing if `name` is not one of them.
std::optional<std::string> date_variable(const Workflow& workflow, const Place& place, const std::string& name);
Strings date_variable_names();

}  // namespace stint::workflow
