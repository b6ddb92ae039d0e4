#pragma once

#include <array>
#include <string>
#include <vector>

#include "engine/workflow/dependency.hpp"
#include "engine/workflow/experiment.hpp"
#include "engine/workflow/source.hpp"

namespace stint::workflow {

enum class Running { once, date, member, chunk };

// What decides which jobs a section has, and their parents.
struct Section {
  static constexpr int kAutoSplits = -1;

  std::string name;
  const Node* keys = nullptr;
  const Node* wrapper = nullptr;
  Running running = Running::once;
  std::array<bool, 3> has_axis{};  // Date, member and chunk.
  int frequency = 1;
  int delay = 0;
  int splits = 0;  // 0 for unsplit jobs.
  Splitting splitting;
  bool delete_when_edgeless = false;
  std::vector<Dependency> dependencies;
};

// Where a job stands. Dates and members are positions in their lists; chunks and splits are numbers from 1.
struct Place {
  static constexpr int kNone = -1;

  std::size_t section = 0;
  int date = kNone;
  int member = kNone;
  int chunk = kNone;
  int split = kNone;
  int splits = kNone;
  bool operator==(const Place&) const = default;
};

// A source with its axes and sections read and checked. Sections point into the source, so it does not move.
class Workflow {
 public:
  Workflow(Source loaded, Diagnostics& diagnostics);
  Workflow(const Workflow&) = delete;
  Workflow& operator=(const Workflow&) = delete;

  [[nodiscard]] bool has_autosubmit_values() const { return is_autosubmit && !source.keeps_old_values; }
  // Without the EXPID.
  [[nodiscard]] std::string job_name(const Place& place) const;

  Source source;
  std::string expid;
  bool is_autosubmit;  // It names an AUTOSUBMIT_VERSION, and gets Autosubmit's defaults and leniency.
  Experiment experiment;
  std::vector<Section> sections;
  std::map<std::string, std::map<std::string, const Setting*>> settings;  // By job, and then by key.
};

}  // namespace stint::workflow
