#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "base/size.hpp"
#include "host/ticker.hpp"

namespace stint::transfer {

struct Progress {
  std::string phase;
  std::int64_t bytes = 0;  // Of this phase, like all that follows.
  std::int64_t total_bytes = 0;
  std::int64_t bytes_per_second = 0;
  std::optional<std::int64_t> seconds_left;
};

// "copying: 1.5 GiB of 4.0 GiB, 210.0 MiB/s, 12 s left"
std::string progress_text(const Progress& progress);
// Reports at the start of each phase, and then every second from a thread of its own. Calls never overlap.
class Meter {
 public:
  explicit Meter(std::function<void(const Progress&)> on_progress);
  void begin(std::string phase, std::int64_t total_bytes = 0);
  void advance(std::int64_t bytes) { bytes_ += bytes; }

 private:
  void report();

  std::function<void(const Progress&)> on_progress_;
  std::mutex mutex_;
  Progress current_;
  std::chrono::steady_clock::time_point begun_;
  std::atomic<std::int64_t> bytes_ = 0;
  host::Ticker ticker_;
};

// One stream's part of a phase. It counts in full once it is over.
class Share {
 public:
  Share(Meter& meter, std::int64_t bytes) : meter_(meter), bytes_(bytes) {}
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;
  ~Share() { reach(bytes_); }
  void reach(std::int64_t bytes);

 private:
  Meter& meter_;
  std::int64_t bytes_;
  std::int64_t counted_ = 0;
};

}  // namespace stint::transfer
