#include "engine/plan/chain_ends.hpp"

#include <algorithm>

namespace stint::plan {

using workflow::Place;

void ChainEnds::add(const Place& met) {
  auto& chunk = ends_.try_emplace({met.date, met.member}, met.chunk).first->second;
  chunk = std::min(chunk, met.chunk);
  known_.clear();
}

int ChainEnds::last_chunk(const workflow::Experiment& experiment, const Place& place) const {
  if (const auto known = known_.find({place.date, place.member}); known != known_.end()) return known->second;
  const auto range = [](int own, std::size_t count) {
    return own != Place::kNone ? std::pair(own, own + 1) : std::pair(0, std::max(static_cast<int>(count), 1));
  };
  const auto [first_date, end_date] = range(place.date, experiment.dates.size());
  const auto [first_member, end_member] = range(place.member, experiment.members.size());
  int latest = 0;
  for (int date = first_date; date < end_date; ++date) {
    for (int member = first_member; member < end_member && latest < experiment.last_chunk; ++member) {
      if (!experiment.is_left_out.empty() && experiment.is_left_out[static_cast<std::size_t>(member)]) continue;
      int last = experiment.last_chunk;
      for (const auto& key :
           {std::pair(date, member), {date, Place::kNone}, {Place::kNone, member}, {Place::kNone, Place::kNone}}) {
        if (const auto found = ends_.find(key); found != ends_.end()) last = std::min(last, found->second);
      }
      latest = std::max(latest, last);
    }
  }
  return known_[{place.date, place.member}] = latest;
}

}  // namespace stint::plan
