#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace stint::host {

struct SystemFailure : Failure {
  SystemFailure(const Failure& text, int error_number) : Failure(text), number(error_number) {}
  int number;  // Its errno.
};

// Throws one that reads "cannot <action> <path>: <errno's text>".
[[noreturn]] void throw_errno(std::string_view action, const std::filesystem::path& path);

// An open file that closes itself. Every operation throws on failure.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1, std::filesystem::path path = {}) : fd_(fd), path_(std::move(path)) {}
  Descriptor(const std::filesystem::path& path, int flags, unsigned mode = 0666);
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }
  // Returns 0 at the end of the file.
  [[nodiscard]] std::size_t read(std::span<char> buffer) const;
  void write(std::string_view data) const;
  void sync() const;
  // Network file systems report a full quota here, so writers close by hand.
  void close();

 private:
  int fd_;
  std::filesystem::path path_;
};

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};
Pipe make_pipe(int flags = 0);

}  // namespace stint::host
