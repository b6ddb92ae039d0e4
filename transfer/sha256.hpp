#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "host/files.hpp"

namespace stint::transfer {

enum class Reading {
  cached,
  synced,    // The file is on disk when its hash is known.
  from_disk  // Also read from there: a fresh copy in the page cache proves nothing.
};

// In lower-case hex.
std::string sha256_of_text(std::string_view text);

// Of a file's first bytes.
std::string sha256_of_start(const host::Path& path, std::int64_t bytes);

// One hash for each path, computed on all of the cores that this process may use.
// Once `stop` is set it gives up, and the hashes that are missing are empty.
std::vector<std::string> sha256_of_files(const std::vector<host::Path>& paths, Reading reading,
                                         const std::atomic<bool>* stop = nullptr);

}  // namespace stint::transfer
