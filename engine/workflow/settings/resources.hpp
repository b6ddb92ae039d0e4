#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/workflow/templates/scope.hpp"

namespace stint::workflow {

// What one component of a job asks its scheduler for. An empty field is not asked for.
struct Component {
  std::string queue;
  std::string partition;
  std::string project;
  std::string processors;
  std::string nodes;
  std::string tasks;
  std::string threads;
  std::string memory;
  std::string memory_per_task;
  std::string reservation;
  std::string constraint;
  std::string gres;
  std::string distribution;
  bool exclusive = false;
  bool x11 = false;
  Strings directives;
};

struct Resources {
  std::int64_t seconds = 0;
  std::optional<std::int64_t> max_seconds;
  std::vector<Component> components;
  std::string setup;       // EXPORT
  std::int64_t cores = 0;  // As far as the request shows. A site may grant whole nodes.
};

Resources read_resources(Scope& scope);
// Reports a request that does not fit the nodes, or leaves them part idle.
void check_fit(Scope& scope, const Resources& resources);

// Single values, for the variables that a resource key may itself use.
std::int64_t wallclock_seconds(Scope& scope);
std::size_t component_count(Scope& scope);
// The key's value for one component. Null if it is not set.
const Node* component_value(Scope& scope, std::string_view key, std::size_t component);
int tasks_per_node(Scope& scope, std::size_t component);
// QUEUE or PARTITION, or for a serial job its SERIAL_ twin.
const Node* queue_or_partition(Scope& scope, std::string_view key, std::size_t component);
bool is_serial(Scope& scope);

}  // namespace stint::workflow
