#include "host/descriptor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace stint::host {

void throw_errno(std::string_view action, const std::filesystem::path& path) {
  const int number = errno;
  throw SystemFailure(Failure("cannot {} {}: {}", action, path.string(), std::generic_category().message(number)),
                      number);
}

Descriptor::Descriptor(const std::filesystem::path& path, int flags, unsigned mode)
    : fd_(::open(path.c_str(), flags | O_CLOEXEC, mode)), path_(path) {
  if (fd_ < 0) throw_errno((flags & O_CREAT) != 0 ? "write" : "open", path);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(path_, other.path_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

std::size_t Descriptor::read(std::span<char> buffer) const {
  for (;;) {
    const auto count = ::read(fd_, buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) throw_errno("read", path_);
  }
}

void Descriptor::write(std::string_view data) const {
  while (!data.empty()) {
    const auto count = ::write(fd_, data.data(), data.size());
    if (count < 0 && errno != EINTR) throw_errno("write", path_);
    if (count > 0) data.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Descriptor::sync() const {
  // Some file systems cannot sync a folder, or anything that is mounted read-only.
  if (::fsync(fd_) != 0 && errno != EINVAL && errno != EROFS) throw_errno("sync", path_);
}

void Descriptor::close() {
  if (fd_ >= 0 && ::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) throw_errno("write", path_);
}

Pipe make_pipe(int flags) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), flags | O_CLOEXEC) != 0) throw_errno("make", "a pipe");
  return {Descriptor(ends[0], "a pipe"), Descriptor(ends[1], "a pipe")};
}

}  // namespace stint::host
