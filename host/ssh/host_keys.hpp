#pragma once

#include <set>

#include "host/ssh/libssh.hpp"
#include "host/ssh/settings.hpp"

namespace stint::ssh {

// What known_hosts says of one host. libssh's own check passes over HostKeyAlias and revoked keys.
class HostKeys {
 public:
  explicit HostKeys(const Settings& settings);

  // For the handshake, so that the host shows a key that is on record. Empty if none is.
  [[nodiscard]] std::string algorithms() const;
  // Throws Untrusted, unless the host's key is known, or is new and the person at `terminal` accepts it.
  void check(ssh_session session, const std::string& terminal) const;

 private:
  const Settings& settings_;
  std::set<std::string> known_;  // Each as "TYPE BASE64".
  std::set<std::string> revoked_;
  std::string file_;
  bool has_authority_ = false;
};

}  // namespace stint::ssh
