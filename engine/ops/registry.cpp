#include "engine/ops/registry.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "engine/campaign/state_folder.hpp"
#include "host/files.hpp"

namespace stint::ops {
namespace {

constexpr int kFormat = 1;

host::Path folder() {
  const auto state = state_folder();
  if (state.empty()) throw Failure("HOME is not set, so there is no list of campaigns.");
  return state / "campaigns";
}

host::Path entry_of(const journal::Layout& layout) { return folder() / key_of(layout); }

}  // namespace

bool has_registry() {
  try {
    return ::access(folder().c_str(), R_OK) == 0;
  } catch (const Failure&) {
    return false;
  }
}

bool is_registered(const journal::Layout& layout) { return has_registry() && host::stamp_of(entry_of(layout)); }

void register_campaign(const journal::Layout& layout) {
  try {
    const auto file = entry_of(layout);
    if (!host::stamp_of(file)) host::write_file(file, dump_document({{"run_dir", layout.root.string()}}, kFormat));
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "stint: warning: `stint list` will not show this campaign: {}\n", error.what());
  }
}

Strings registered_campaigns() {
  Strings found;
  for (const auto& name : host::list_folder(folder())) {
    const auto file = folder() / name;
    try {
      found.push_back(load_document(host::read_file(file).value_or(""), kFormat, file.string()).value("run_dir", ""));
    } catch (const std::exception& error) {
      fmt::print(stderr, "stint: warning: {}\n", error.what());
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace stint::ops
