#pragma once

#include <array>
#include <memory>

namespace stint::transfer {

// Small enough to stay in a core's cache. It starts on a page, since AMD's Zen 3 copies at a quarter of its speed to an
// address just past one, and that is where malloc puts a large block.
struct alignas(4096) ReadBuffer : std::array<char, std::size_t{128} << 10U> {};

// Not zeroed, so that a small file touches few of its pages.
inline std::unique_ptr<ReadBuffer> make_read_buffer() { return std::make_unique_for_overwrite<ReadBuffer>(); }

}  // namespace stint::transfer
