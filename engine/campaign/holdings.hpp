#pragma once

#include <ranges>

#include "engine/campaign/campaign.hpp"
#include "engine/journal/audit.hpp"
#include "engine/journal/ledger.hpp"
#include "engine/plan/state.hpp"

namespace stint {

// A sealed file, and what has become of it.
struct Holding {
  enum class State { in_place, archived, moved, consumed, replaced, freed, in_use, changed, missing };
  struct Copy {
    std::shared_ptr<const journal::Purged> archive;  // Without its lists.
    std::string name;
    bool was_purged = false;
  };

  JobId job = 0;
  journal::FileRecord file;
  State state = State::in_place;
  std::string location;  // A path, or one in an archive. Empty if its bytes are nowhere.
  std::optional<Copy> copy;
  bool is_last = true;  // No later job has sealed other bytes under its path.

  [[nodiscard]] bool is_faulty() const { return state >= State::changed; }
};
inline constexpr std::string_view kHoldingStateNames[] = {"in_place", "archived", "moved",   "consumed", "replaced",
                                                          "freed",    "in_use",   "changed", "missing"};

// Gives a task and its input to the runner on a machine, and returns its answer.
using AskRunner = std::function<std::string(std::size_t site, const std::string& task, std::string input)>;

// The present size and time of each path on a machine. One that is gone has the size -1.
std::vector<journal::FileRecord> look_at(const Strings& paths, std::size_t site, host::Host& here,
                                         const AskRunner& ask);

// Those of all completed jobs, in the graph's order. It goes by records and sizes, and reads no file.
std::vector<Holding> find_holdings(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger,
                                   host::Host& here, const AskRunner& ask);

// Sorts files by the place that a runner has to look in.
class Audits {
 public:
  struct Group {
    std::size_t site = 0;
    journal::Audit audit;
    std::vector<const Holding*> holdings;  // One for each of the audit's files.
    std::set<std::string> names;
  };

  // Adds its archived copy, or else the file in place.
  void add(std::size_t site, const Holding& holding, bool is_of_copy);
  auto groups() { return std::views::values(groups_); }

 private:
  std::map<std::tuple<std::size_t, std::string, std::string, int>, Group> groups_;
};

}  // namespace stint
