#pragma once

#include "engine/daemon/job_table.hpp"

namespace stint::daemon {

// Tells people of events, by mail and through their command. Events gather for a while, so that many make one message.
// How far it has come is kept in the store, so passes and restarts neither lose nor repeat one.
class Notifier {
 public:
  explicit Notifier(JobTable& table) : table_(table), settings_(table.campaign.notifications) {}

  // Resumes after the last event that was sent. A first start skips all earlier events, such as those of a rebuild.
  void start();
  // Call gather() before a commit, and send_if_due() after it.
  void gather();
  void send_if_due(bool is_last_chance);

 private:
  [[nodiscard]] bool is_on() const { return !settings_.addresses.empty() || !settings_.command.empty(); }
  [[nodiscard]] bool is_wanted(const store::Event& event) const;
  [[nodiscard]] std::string subject() const;
  [[nodiscard]] std::string mail() const;
  [[nodiscard]] std::string json() const;
  void deliver(const std::string& topic, const host::Command& command);

  JobTable& table_;
  const workflow::Notifications& settings_;
  std::int64_t seen_ = 0;
  std::vector<store::Event> first_;             // Of the events that wait.
  std::map<std::string, std::int64_t> counts_;  // Of all of them, by kind.
};

}  // namespace stint::daemon
