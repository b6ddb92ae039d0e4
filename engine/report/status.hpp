#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/plan/state.hpp"
#include "engine/store/store.hpp"

namespace stint::report {

struct Daemon {
  std::string host;
  int pid = 0;
};

// A campaign at a glance. Reading it costs the same for a million jobs as for ten.
struct Status {
  std::string name;
  std::string state;  // running, stopped, completed, failed or held.
  std::optional<Daemon> daemon;
  plan::Counts counts{};
  std::map<std::string, std::int64_t> setbacks;  // Attempts that did not complete, by outcome.
  std::vector<store::JobRow> running;            // The first few of each.
  std::vector<store::JobRow> failed;
  std::vector<store::JobRow> held;
  Strings notices;

  [[nodiscard]] std::int64_t count(plan::JobState of) const { return counts.at(static_cast<std::size_t>(of)); }
};

Status read_status(store::Store& store, std::optional<Daemon> daemon);
std::string status_text(const Status& status, const std::string& run_dir);
std::string status_json(const Status& status, const std::string& run_dir);

// "12 completed, 1 failed, 3 waiting"
std::string counts_text(const plan::Counts& counts);
// The line that shows an event as it happens, or nothing for one that only the event log needs.
std::optional<std::string> progress_line(const store::Event& event, const plan::Counts& counts);

}  // namespace stint::report
