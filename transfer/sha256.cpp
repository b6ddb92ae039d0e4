#include "transfer/sha256.hpp"

#include <fcntl.h>

#include <array>
#include <future>
#include <memory>

#include "host/descriptor.hpp"
#include "host/machine.hpp"
#include "transfer/digest.hpp"

namespace stint::transfer {
namespace {

std::string hash_file(const host::Path& path, Reading reading, std::span<char> buffer, const std::atomic<bool>* stop) {
  const host::Descriptor file(path, O_RDONLY);
  if (reading != Reading::cached) file.sync();
  if (reading == Reading::from_disk) ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  Hasher hasher;
  while (const auto count = file.read(buffer)) {
    if (stop != nullptr && *stop) return {};
    hasher.add({buffer.data(), count});
  }
  return to_hex(hasher.finish());
}

}  // namespace

std::string sha256_of_text(std::string_view text) { return to_hex(digest_of(text)); }

std::vector<std::string> sha256_of_files(const std::vector<host::Path>& paths, Reading reading,
                                         const std::atomic<bool>* stop) {
  std::vector<std::string> hashes(paths.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    // Small enough to stay in a core's cache. Not zeroed, so that a small file touches few of its pages.
    const auto buffer = std::make_unique_for_overwrite<std::array<char, std::size_t{128} << 10U>>();
    for (auto i = next++; i < paths.size(); i = next++) hashes[i] = hash_file(paths[i], reading, *buffer, stop);
  };
  std::vector<std::future<void>> helpers;
  for (std::ptrdiff_t i = 1; i < std::min<std::ptrdiff_t>(host::usable_cores(), std::ssize(paths)); ++i) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (auto& helper : helpers) helper.get();
  return hashes;
}

}  // namespace stint::transfer
