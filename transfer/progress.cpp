#include "transfer/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/time.hpp"

namespace stint::transfer {

std::string progress_text(const Progress& progress) {
  if (progress.total_bytes == 0) return progress.phase;
  auto text = fmt::format("{}: {} of {}", progress.phase, size_text(progress.bytes), size_text(progress.total_bytes));
  if (progress.bytes_per_second > 0) text += fmt::format(", {}/s", size_text(progress.bytes_per_second));
  if (progress.seconds_left) text += fmt::format(", {} left", spoken_duration(*progress.seconds_left * kSecond));
  return text;
}

Meter::Meter(std::function<void(const Progress&)> on_progress)
    : on_progress_(std::move(on_progress)), ticker_(std::chrono::seconds(1), [this] { report(); }) {}

void Meter::begin(std::string phase, std::int64_t total_bytes) {
  {
    const std::scoped_lock lock(mutex_);
    current_ = {.phase = std::move(phase), .total_bytes = total_bytes};
    begun_ = std::chrono::steady_clock::now();
    bytes_ = 0;
  }
  report();
}

void Meter::report() {
  const std::scoped_lock lock(mutex_);
  if (!on_progress_ || current_.phase.empty()) return;
  const auto seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - begun_).count();
  current_.bytes = std::clamp<std::int64_t>(bytes_, 0, current_.total_bytes);
  if (current_.bytes > 0) {
    current_.bytes_per_second = static_cast<std::int64_t>(static_cast<double>(current_.bytes) / seconds) + 1;
    current_.seconds_left = (current_.total_bytes - current_.bytes) / current_.bytes_per_second;
  }
  on_progress_(current_);
}

void Share::reach(std::int64_t bytes) {
  bytes = std::clamp(bytes, counted_, bytes_);
  meter_.advance(bytes - std::exchange(counted_, bytes));
}

}  // namespace stint::transfer
