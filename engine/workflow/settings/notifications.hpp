#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/workflow/workflow.hpp"

namespace stint::workflow {

// Who is told of what: MAIL, NOTIFY and each section's NOTIFY_ON.
struct Notifications {
  Strings addresses;  // None unless MAIL.NOTIFICATIONS is true.
  std::string command;
  std::int64_t delay_seconds = 60;
  std::int64_t every_seconds = 1800;
  std::vector<std::set<std::string>> kinds;  // For each section, the kinds of event that it names.
};
Notifications read_notifications(const Workflow& workflow, Diagnostics& diagnostics);

}  // namespace stint::workflow
