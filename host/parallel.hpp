#pragma once

#include <cstddef>
#include <functional>

namespace stint::host {

// Calls `work` for 0 to count - 1 on up to so many threads. After an exception no more calls start, and it is thrown
// on.
void in_parallel(std::size_t count, int threads, const std::function<void(std::size_t)>& work);
// Calls both at once.
void side_by_side(const std::function<void()>& one, const std::function<void()>& other);

}  // namespace stint::host
