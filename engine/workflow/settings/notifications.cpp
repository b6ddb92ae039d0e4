#include "engine/workflow/settings/notifications.hpp"

#include <algorithm>

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

// A job's states as Autosubmit names them, and the events that stand for them.
constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
    {"COMPLETED", "completed"}, {"FAILED", "job_failed"}, {"RUNNING", "started"},    {"QUEUING", "submitted"},
    {"SUBMITTED", "submitted"}, {"HELD", "job_held"},     {"SKIPPED", "job_skipped"}};

std::set<std::string> read_kinds(const Node* written, Diagnostics& diagnostics) {
  std::set<std::string> kinds;
  for (const auto& word : written != nullptr ? words_of(*written, ", \t") : Strings{}) {
    const auto* row = std::ranges::find(kKinds, upper(word), [](const auto& pair) { return pair.first; });
    if (row != std::end(kKinds)) {
      kinds.emplace(row->second);
    } else {
      diagnostics.add(
          Severity::doubtful, written->where,
          "stint sends no word of the state \"{}\". Name COMPLETED, FAILED, RUNNING, QUEUING, HELD or SKIPPED.", word);
    }
  }
  return kinds;
}

Strings read_addresses(const Node& tree, Diagnostics& diagnostics) {
  const auto* is_on = tree.get("MAIL.NOTIFICATIONS");
  if (const auto* to = tree.get("MAIL.TO"); to != nullptr && is_on == nullptr)
    diagnostics.warn(to->where, "no mail is sent unless MAIL has NOTIFICATIONS: true.");
  if (!read_switch(is_on, diagnostics).value_or(false)) return {};
  const auto* written = tree.get("MAIL.TO");
  if (written == nullptr) {
    diagnostics.add(Severity::doubtful, is_on->where, "MAIL has no TO, so no mail is sent. Give it an address.");
    return {};
  }
  auto addresses = words_of(*written, ",; \t\r\n");
  std::erase_if(addresses, [&](const std::string& address) {
    // To sendmail, these start an option, a program or a file.
    if (address.find_first_of("-|/") != 0 && address.find_first_of("<>()\\\":") == std::string::npos) return false;
    diagnostics.add(Severity::doubtful, written->where, "\"{}\" is no mail address. Write name@example.org.", address);
    return true;
  });
  return addresses;
}

}  // namespace

Notifications read_notifications(const Workflow& workflow, Diagnostics& diagnostics) {
  const auto& tree = workflow.source.tree;
  if (const auto* keys = tree.get("NOTIFY"); keys != nullptr && !keys->is_mapping() && !workflow.is_autosubmit)
    diagnostics.warn(keys->where, "NOTIFY has no effect as it stands. Write NOTIFY: {{COMMAND: ...}}.");
  Notifications found{.addresses = read_addresses(tree, diagnostics),
                      .command = read_text(tree.get("NOTIFY.COMMAND"), diagnostics).value_or("")};
  found.delay_seconds = read_duration(tree.get("NOTIFY.DELAY"), diagnostics).value_or(found.delay_seconds);
  found.every_seconds = read_duration(tree.get("NOTIFY.EVERY"), diagnostics).value_or(found.every_seconds);
  const bool is_used = !found.addresses.empty() || !found.command.empty();
  for (const auto& section : workflow.sections)
    found.kinds.push_back(read_kinds(is_used ? section.keys->get("NOTIFY_ON") : nullptr, diagnostics));
  return found;
}

}  // namespace stint::workflow
