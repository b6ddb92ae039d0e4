#include "engine/runner/calls/tasks.hpp"

#include <fmt/core.h>

#include <iostream>

#include "base/paths.hpp"
#include "engine/runner/calls/agent.hpp"
#include "engine/runner/calls/auditing.hpp"
#include "engine/runner/calls/fetching.hpp"
#include "engine/runner/calls/only_copies.hpp"
#include "engine/runner/calls/remote_calls.hpp"
#include "engine/runner/doctor/doctor.hpp"
#include "engine/runner/files/file_defects.hpp"
#include "engine/runner/slot/spread_hashing.hpp"
#include "engine/upgrade/old_records.hpp"
#include "host/process.hpp"

namespace stint::runner {

bool run_for_stint(const std::string& task, const journal::Layout& layout) {
  const auto input = [] { return std::string(std::istreambuf_iterator<char>(std::cin), {}); };
  if (task == "serve") {
    serve_daemon(layout);
  } else if (task == "old-slots") {
    fmt::print("{}", upgrade::look_for_slots(layout));
  } else if (task == "upgrade") {
    fmt::print("{}", upgrade::convert_records(layout));
  } else if (task == "roll-back") {
    roll_back_call(layout, input());
  } else if (task == "survey") {
    fmt::print("{}", survey_call(layout, input()));
  } else if (task == "defects") {
    fmt::print("{}", defects_call(input()));
  } else if (task == "hash") {
    fmt::print("{}", hash_call(layout, input()));
  } else if (task == "hash-share") {
    fmt::print("{}", hash_own_share(input()));
  } else if (task == "defect") {
    fmt::print("{}", defect_of_file(layout.root)
                         .value_or(host::files_being_written().contains(real_path(layout.root))
                                       ? "it is still open for writing"
                                       : ""));
  } else if (task == "fetch") {
    fmt::print("{}", fetch_call(input()));
  } else if (task == "look") {
    fmt::print("{}", look_call(input()));
  } else if (task == "audit") {
    fmt::print("{}", audit_call(input()));
  } else if (task == "purge") {
    purge_call(input());
  } else if (task == "only-copies") {
    fmt::print("{}", only_copies_call(layout, input()));
  } else if (task == "examine") {
    fmt::print("{}", doctor::examine_call(input()));
  } else if (task == "examine-nodes") {
    doctor::examine_nodes(layout.root);
  } else if (task == "restore") {
    fmt::print("{}", restore_call(input()));
  } else {
    return false;
  }
  return true;
}

}  // namespace stint::runner
