#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include "host/machine.hpp"
#include "transfer/progress.hpp"

namespace stint::cli {

// At a terminal, one line that is rewritten. In a log, a line as soon as a phase has a rate, and then one a minute.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  std::function<void(const transfer::Progress&)> printer() {
    return [this](const transfer::Progress& progress) { show(progress); };
  }

  void clear() const {
    if (at_terminal_) std::fputs("\r\33[K", stderr);
  }

 private:
  void show(const transfer::Progress& progress) {
    if (at_terminal_) return fmt::print(stderr, "\r\33[K{}", transfer::progress_text(progress));
    if (progress.bytes == 0 || (progress.phase == phase_ && host::now() - shown_ < 60 * kSecond)) return;
    phase_ = progress.phase;
    shown_ = host::now();
    fmt::print(stderr, "stint: {}\n", transfer::progress_text(progress));
  }

  bool at_terminal_ = ::isatty(STDERR_FILENO) != 0;
  std::string phase_;
  Time shown_ = 0;
};

}  // namespace stint::cli
