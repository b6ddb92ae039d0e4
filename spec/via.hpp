#pragma once

#include <cstdint>
#include <string>

namespace stint {

// The site's own commands, for an archive that rsync cannot reach. Each is the user's shell code.
struct Via {
  std::string put;     // Stores the file $1 under the name $2.
  std::string get;     // Fetches the name $1 into the file $2.
  std::string sha256;  // Prints the store's own hash of the name $1. Without it, each copy is read back.

  std::int64_t timeout_seconds = 0;  // For each command. 0 chooses.
  std::string lists;                 // A folder on this side, for copies of the stores' lists and for their locks.

  [[nodiscard]] bool empty() const { return put.empty() && get.empty(); }
};

}  // namespace stint
