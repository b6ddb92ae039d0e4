#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace stint::host {

// Calls a function at a fixed interval on a thread of its own, so that a heartbeat goes on while its owner blocks.
// A call that throws is skipped: the next one may find the file system back.
class Ticker {
 public:
  Ticker(std::chrono::milliseconds interval, std::function<void()> tick);

 private:
  std::jthread thread_;
};

}  // namespace stint::host
