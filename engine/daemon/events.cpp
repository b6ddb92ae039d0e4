#include "engine/daemon/events.hpp"

namespace stint::daemon {

void Events::log(std::string kind, std::optional<graph::JobId> job, std::string text) {
  const store::Event event{ports_.now(), std::move(kind), job ? graph_.name(*job) : "", std::move(text)};
  ports_.store.add_event(event);
  if (ports_.on_event) ports_.on_event(event, state_.counts());
}

void Events::notice(const std::string& topic, const std::string& text, const std::string& kind) {
  if (ports_.store.fact("notice:" + topic) == text) return;
  ports_.store.put_fact("notice:" + topic, text);
  if (!text.empty()) log(kind, std::nullopt, text);
}

void Events::say_once(const std::string& text) {
  if (!ports_.store.fact("said:" + text).empty()) return;
  ports_.store.put_fact("said:" + text, "yes");
  log("notice", std::nullopt, text);
}

}  // namespace stint::daemon
