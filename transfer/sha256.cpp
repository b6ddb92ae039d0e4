#include "transfer/sha256.hpp"

#include <fcntl.h>

#include "host/descriptor.hpp"
#include "host/machine.hpp"
#include "host/parallel.hpp"
#include "transfer/digest.hpp"
#include "transfer/read_buffer.hpp"

namespace stint::transfer {
namespace {

std::string hash_file(const host::Path& path, Reading reading, const std::atomic<bool>* stop,
                      std::size_t most_bytes = SIZE_MAX) {
  const host::Descriptor file(path, O_RDONLY);
  if (reading != Reading::cached) file.sync();
  if (reading == Reading::from_disk) ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  const auto buffer = make_read_buffer();
  Hasher hasher;
  while (const auto count = std::min(file.read(*buffer), most_bytes)) {
    most_bytes -= count;
    if (stop != nullptr && *stop) return {};
    hasher.add({buffer->data(), count});
  }
  return to_hex(hasher.finish());
}

}  // namespace

std::string sha256_of_text(std::string_view text) { return to_hex(digest_of(text)); }

std::string sha256_of_start(const host::Path& path, std::int64_t bytes) {
  return hash_file(path, Reading::cached, nullptr, static_cast<std::size_t>(bytes));
}

std::vector<std::string> sha256_of_files(const std::vector<host::Path>& paths, Reading reading,
                                         const std::atomic<bool>* stop) {
  std::vector<std::string> hashes(paths.size());
  host::in_parallel(paths.size(), host::usable_cores(),
                    [&](std::size_t i) { hashes[i] = hash_file(paths[i], reading, stop); });
  return hashes;
}

}  // namespace stint::transfer
