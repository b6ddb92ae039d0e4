#include "engine/campaign/state_folder.hpp"

#include <unistd.h>

#include "engine/journal/second_copy.hpp"
#include "transfer/sha256.hpp"

namespace stint {

namespace fs = std::filesystem;

fs::path state_folder() {
  const fs::path state = host::environment_value("XDG_STATE_HOME");
  const fs::path home = host::environment_value("HOME");
  if (!state.is_absolute() && !home.is_absolute()) return {};
  return (state.is_absolute() ? state : home / ".local/state") / "stint";
}

std::string key_of(const journal::Layout& layout) {
  return transfer::sha256_of_text(layout.root.string()).substr(0, 16);
}

fs::path second_copy_of(const journal::Layout& layout) {
  const auto state = state_folder();
  return state.empty() ? state : state / "records" / key_of(layout);
}

fs::path make_second_copy(const journal::Layout& layout) {
  const journal::Layout copy{second_copy_of(layout)};
  if (copy.root.empty()) return {};
  try {
    const auto id = host::read_file(layout.id());
    if (const auto theirs = host::read_file(copy.id()); id && theirs && theirs != id) fs::remove_all(copy.root);
    host::make_folder(copy.root);
    fs::permissions(copy.root, fs::perms::owner_all);  // The frozen workflow may hold secrets.
  } catch (const std::runtime_error&) {
    return {};
  }
  return copy.root;
}

bool has_copied_journals(const journal::Layout& layout) {
  const journal::Layout copy{second_copy_of(layout)};
  std::error_code closed;
  return !copy.root.empty() && fs::exists(copy.id(), closed) &&
         host::read_file(copy.id()) == host::read_file(layout.id()) &&
         (fs::exists(copy.packed()) || fs::exists(copy.root / "recent"));
}

void restore_own_files(const journal::Layout& layout) {
  const auto copy = second_copy_of(layout);
  std::error_code closed;
  // Without any of these folders, the user has deleted the campaign.
  if (copy.empty() || ::access(copy.c_str(), R_OK) != 0 ||
      !(fs::exists(layout.jobs(), closed) || fs::exists(layout.packed(), closed) ||
        fs::exists(layout.database(), closed)))
    return;
  host::LocalHost host;
  journal::Journal journal(host, layout);
  journal::SecondCopy second(host, journal, copy);
  if (const auto project = layout.root / "proj"; fs::exists(project) && second.has_later_workflow())
    throw UserError(
        "{} is a backup from before a reload, so its copy of the project may be outdated. To have a new one: rm -r {}; "
        "stint reload {}",
        layout.root.string(), shell_quote(project.string()), shell_quote(layout.root.string()));
  second.restore_files();
}

}  // namespace stint
