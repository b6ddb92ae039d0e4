#pragma once

#include "engine/cli/command_line.hpp"

namespace stint::cli {

// --submit and its options, for a command that can go on where it was cut short.
struct BatchJob {
  bool is_wanted = false;
  std::string partition;
  std::string account;
  std::string time;
  std::optional<int> slots;

  void add_to(Command& command);
  // Throws if an option is given without --submit.
  void refuse_options() const;
  // Queues stint with these arguments, a few times over, each in case those before it fail.
  [[nodiscard]] int submit(const Strings& argv, const std::string& log, std::int64_t cores, bool as_json) const;
};

// A fresh name for its log, in the current folder.
std::string batch_log(std::string_view command);

}  // namespace stint::cli
