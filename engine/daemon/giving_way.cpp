#include "engine/daemon/giving_way.hpp"

namespace stint::daemon {

GivingWay::GivingWay(Engine& engine, const journal::Layout& layout, std::map<std::string, int>& steps_waited) {
  for (auto& [request, steps] : steps_waited) ++steps;
  host::is_time_to_give_way = [&engine, &layout, &steps_waited,
                               has_given_way = false](std::chrono::milliseconds waited) mutable {
    if (has_given_way || waited < slurm::usual_patience()) return has_given_way;
    engine.answer_commands_early();
    const auto requests = host::list_folder(layout.requests());
    std::erase_if(steps_waited, [&](const auto& each) { return !std::ranges::binary_search(requests, each.first); });
    // A request may stay unapplied while another machine is down, so each interrupts Slurm calls for two steps at most.
    for (const auto& request : requests) has_given_way = steps_waited[request] < 2 || has_given_way;
    return has_given_way;
  };
}

GivingWay::~GivingWay() { host::is_time_to_give_way = {}; }

}  // namespace stint::daemon
