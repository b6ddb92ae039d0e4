#pragma once

#include <map>

#include "engine/workflow/workflow.hpp"

namespace stint::plan {

// The chunks at which UNTIL has been met.
class ChainEnds {
 public:
  void add(const workflow::Place& met);
  [[nodiscard]] bool empty() const { return ends_.empty(); }
  // For a job that members or dates share, it is the latest of theirs.
  [[nodiscard]] int last_chunk(const workflow::Experiment& experiment, const workflow::Place& place) const;
  [[nodiscard]] bool is_past_end(const workflow::Experiment& experiment, const workflow::Place& place) const {
    return !empty() && place.chunk != workflow::Place::kNone && place.chunk > last_chunk(experiment, place);
  }

 private:
  std::map<std::pair<int, int>, int> ends_;  // By date and member, either of which may be none.
  mutable std::map<std::pair<int, int>, int> known_;
};

}  // namespace stint::plan
