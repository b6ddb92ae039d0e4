#pragma once

#include "engine/daemon/ports.hpp"

namespace stint::daemon {

// What the daemon tells people.
class Events {
 public:
  Events(const Ports& ports, const graph::Graph& graph, const plan::State& state)
      : ports_(ports), graph_(graph), state_(state) {}

  void log(std::string kind, std::optional<graph::JobId> job, std::string text);
  // Says a thing once for as long as it stays true. An empty text says that it no longer is.
  void notice(const std::string& topic, const std::string& text, const std::string& kind = "notice");
  void say_once(const std::string& text);

 private:
  const Ports& ports_;
  const graph::Graph& graph_;
  const plan::State& state_;
};

}  // namespace stint::daemon
