#pragma once

#include "base/text.hpp"

namespace stint {

// How to reach another machine, from a platform's keys to the link.
struct Login {
  Strings hosts;  // Names as ssh takes them. Any one will do.
  std::string user;
  std::string ssh_config;
  bool uses_master = false;
  std::string runner_path;  // There. If empty, this machine's runner is sent.

  bool operator==(const Login&) const = default;
};

}  // namespace stint
