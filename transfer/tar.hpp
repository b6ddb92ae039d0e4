#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/descriptor.hpp"
#include "transfer/digest.hpp"
#include "transfer/read_buffer.hpp"

namespace stint::transfer {

// A file inside a tar file.
struct Member {
  std::string name;
  Digest digest{};
  std::int64_t offset = 0;  // Of its content.
  std::int64_t size = 0;
  unsigned mode = 0;
};

// Writes GNU tar's format, which takes any name and size. The same files give the same bytes.
class TarWriter {
 public:
  static constexpr std::int64_t kEndBytes = 1024;
  // What a member adds to the size.
  static std::int64_t bytes_for(std::string_view name, std::int64_t size);

  explicit TarWriter(const std::filesystem::path& path);
  // Nothing if the file cannot be read to its end. The tar file is of no use then.
  std::optional<Member> add(const std::string& name, const host::Descriptor& file);
  // Returns the hash of the whole.
  Digest finish();
  [[nodiscard]] std::int64_t size() const { return written_ + static_cast<std::int64_t>(used_); }

 private:
  void append(std::string_view data);
  void pad();
  void flush();

  host::Descriptor file_;
  Hasher hasher_;
  std::unique_ptr<ReadBuffer> buffer_ = make_read_buffer();
  std::size_t used_ = 0;
  std::int64_t written_ = 0;
};

}  // namespace stint::transfer
