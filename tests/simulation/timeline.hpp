#pragma once

#include <semaphore.h>

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <thread>

#include "base/time.hpp"

namespace stint::simulation {

// Thrown through a process that has been killed. It is no std::exception, so the product cannot catch it.
struct Killed {};

// A virtual clock, and processes that take turns on it. Each has a thread, but only one ever runs, so a seed decides
// everything.
class Timeline {
 public:
  class Process;
  using Handle = std::shared_ptr<Process>;

  explicit Timeline(std::uint64_t seed);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  [[nodiscard]] Time now() const { return now_; }
  // From `low` to `high`, both included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }

  void after(Time delay, std::function<void()> action) { agenda_.emplace(now_ + delay, std::move(action)); }
  Handle start(std::function<void()> body);
  // It dies where it stands.
  void kill(const Handle& process);
  void kill_all();
  [[nodiscard]] bool is_in_process() const { return current_ != nullptr; }
  // For a process only.
  void sleep(Time span);
  // False if nothing is left to happen.
  bool advance();

 private:
  void resume(const Handle& process);

  std::mt19937_64 random_;
  Time now_ = 1'000'000 * kSecond;
  std::multimap<Time, std::function<void()>> agenda_;
  std::vector<Handle> processes_;
  Handle current_;
  sem_t returned_{};
};

}  // namespace stint::simulation
