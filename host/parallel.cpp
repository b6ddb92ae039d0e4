#include "host/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <system_error>
#include <thread>
#include <vector>

namespace stint::host {

void in_parallel(std::size_t count, int threads, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr first_error;
  const auto take_turns = [&] {
    try {
      for (auto i = next++; i < count && !failed; i = next++) work(i);
    } catch (...) {
      if (!failed.exchange(true)) first_error = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> others;
    try {
      for (std::size_t i = 1; i < std::min<std::size_t>(count, threads); ++i) others.emplace_back(take_turns);
    } catch (const std::system_error&) {  // A login node may limit a user's threads. Fewer do the same work.
    }
    take_turns();
  }
  if (first_error) std::rethrow_exception(first_error);
}

void side_by_side(const std::function<void()>& one, const std::function<void()>& other) {
  auto second = std::async(std::launch::async, other);
  one();
  second.get();
}

}  // namespace stint::host
