#pragma once

#include <optional>

#include "base/text.hpp"
#include "tests/simulation/timeline.hpp"

namespace stint::simulation {

// A simulated workflow. Each member has INI, and for each chunk SIM and POST.
struct Design {
  enum class Shape {
    chain,
    in_place,  // One restart, under a fixed name.
    diamond    // ATM and OCE come before SIM.
  };
  Shape shape = Shape::chain;
  std::int64_t members = 1;
  std::int64_t chunks = 2;
  std::int64_t lookahead = 2;
  std::optional<int> total_jobs;
  std::optional<int> concurrent;  // Of POST.
  std::string wrapper;
  bool takes_checkpoints = false;
  bool retains = false;   // SIM keeps only its last restart.
  bool consumes = false;  // POST deletes the output of SIM.
  bool archives = false;  // STORE archives and purges each chunk's outputs.
  bool has_sum = false;   // SUM reads each POST's output, and waits for them with POST?.
  bool has_legs = false;  // Each SIM calls stint_continue once.
  bool blows_up = false;  // The first chunk of SIM, until it has its remedy.
  bool waits = false;     // INI waits for a file.
  int settles_at = 0;     // The chunk that meets the UNTIL of SIM.
  std::size_t jobs_per_segment = 100;

  static Design random(Timeline& dice);
  // Puts these sections in a pool of so many cores.
  void pool(std::string_view sections, std::int64_t cores);
  [[nodiscard]] bool has_pool() const { return contains(wrapper, "pool"); }
  // The first reload outdates the slots that are queued, and the second does not. Each names another archive.
  [[nodiscard]] std::string workflow(int revision) const;
};

}  // namespace stint::simulation
