#pragma once

#include <set>
#include <thread>

#include "base/time.hpp"
#include "host/descriptor.hpp"
#include "host/ssh/settings.hpp"

namespace stint::ssh {

// Stands between libssh and the user's agent. libssh offers all of an agent's keys, and a host allows only a few tries.
// So the configured keys come first, and under IdentitiesOnly alone.
class AgentFilter {
 public:
  AgentFilter(const Settings& settings, Time patience);
  AgentFilter(const AgentFilter&) = delete;
  AgentFilter& operator=(const AgentFilter&) = delete;
  ~AgentFilter();

  // For libssh, which closes it.
  [[nodiscard]] int lend_socket() const;

 private:
  void relay();
  [[nodiscard]] std::string sorted(std::string_view key_list) const;

  std::set<std::string> configured_;  // Public keys, in base 64.
  bool keeps_others_;
  host::Descriptor agent_;
  host::Descriptor inner_;
  host::Descriptor outer_;
  std::thread thread_;
};

}  // namespace stint::ssh
