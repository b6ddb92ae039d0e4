#pragma once

#include "spec/login.hpp"

namespace stint::ssh {

// What the user's own ssh would do for a host. libssh reads configuration files differently, so it is given these.
struct Settings {
  std::string alias;
  std::string host;
  std::string port;
  std::string user;
  std::string key_name;   // In known_hosts.
  std::string key_alias;  // What %k stands for.
  Strings user_known_hosts;
  Strings global_known_hosts;
  Strings identities;
  Strings certificates;
  bool only_identities = false;
  std::string agent;  // Its socket, or empty.
  Strings proxy;      // A command that connects its input and output to the host.
};

// ssh with the options that every call for this login needs.
Strings ssh_command(const Login& login);
// Asks `ssh -G`. A proxy may ask questions only if `is_attended`.
Settings settings_for(const Login& login, const std::string& alias, bool is_attended);

}  // namespace stint::ssh
