#include "host/ticker.hpp"

#include <fmt/core.h>

#include <condition_variable>
#include <mutex>

namespace stint::host {

Ticker::Ticker(std::chrono::milliseconds interval, std::function<void()> tick)
    : thread_([interval, tick = std::move(tick)](const std::stop_token& stop) {
        std::mutex mutex;
        std::condition_variable_any wake;
        std::unique_lock lock(mutex);
        while (!wake.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
          try {
            tick();
          } catch (const std::exception& error) {
            std::fputs(fmt::format("stint: {}\n", error.what()).c_str(), stderr);
          }
        }
      }) {}

}  // namespace stint::host
