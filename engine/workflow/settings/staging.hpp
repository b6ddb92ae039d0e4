#pragma once

#include "engine/workflow/settings/job_settings.hpp"

// Each transfer of a STAGE is an ARCHIVE job on this machine, in a section of its own.
namespace stint::workflow {

// In such a section: "IN SIM" or "OUT SIM".
inline constexpr std::string_view kStagesKey = "STAGES";

// Adds those sections to a loaded tree, and their dependencies.
void add_stage_sections(Node& tree, Diagnostics& diagnostics);

Archive read_stage(Scope& scope, const Node& keys);

}  // namespace stint::workflow
