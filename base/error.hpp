#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace stint {

// Bad usage or input. The message gives the cause and the remedy, and the program exits with 2.
class UserError : public std::runtime_error {
 public:
  template <class... Args>
  explicit UserError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The work could not be done, though the request was sound. The program exits with 1.
class Failure : public std::runtime_error {
 public:
  template <class... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace stint
