#pragma once

#include "engine/campaign/campaign.hpp"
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

// The present size and time of each path on a machine. One that is gone has the size -1.
using Look = std::function<std::vector<journal::FileRecord>(std::size_t site, const Strings& paths)>;
// The same for the daemon, which has a runner on each machine.
std::vector<journal::FileRecord> look_through(host::Host& host, const Campaign& campaign, std::size_t site,
                                              const Strings& paths);
std::string look_request(const Strings& paths);

// Those of all completed jobs, in the graph's order. It goes by records and sizes, and reads no file.
std::vector<Holding> find_holdings(const Campaign& campaign, const plan::State& state, journal::Ledger& ledger,
                                   const Look& look);

}  // namespace stint
