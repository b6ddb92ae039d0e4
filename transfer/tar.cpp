#include "transfer/tar.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace stint::transfer {
namespace {

constexpr std::size_t kBlock = 512;
constexpr std::size_t kLongestName = 100;

// In octal, or in base 256 if that does not fit.
std::string number_field(std::uint64_t value, std::size_t width) {
  auto text = fmt::format("{:0{}o}", value, width - 1);
  if (text.size() < width) return text + '\0';
  text.assign(width, '\0');
  for (auto i = width - 1; value != 0; --i, value >>= 8U) text[i] = static_cast<char>(value & 255U);
  text[0] = '\x80';
  return text;
}

std::string header(std::string_view name, char type, std::uint64_t size, unsigned mode, std::uint64_t seconds) {
  std::string block(name.substr(0, kLongestName));
  block.resize(kLongestName);
  block += number_field(mode, 8) + number_field(0, 8) + number_field(0, 8);
  block += number_field(size, 12) + number_field(seconds, 12);
  const auto checksum_at = block.size();
  block.append(8, ' ').append(1, type).append(kLongestName, '\0').append("ustar  ").resize(kBlock);
  unsigned checksum = 0;
  for (const char c : block) checksum += static_cast<unsigned char>(c);
  return block.replace(checksum_at, 7, number_field(checksum, 7));
}

}  // namespace

std::int64_t TarWriter::bytes_for(std::string_view name, std::int64_t size) {
  const auto with_header = [](std::size_t bytes) { return kBlock + (bytes + kBlock - 1) / kBlock * kBlock; };
  return static_cast<std::int64_t>(with_header(size) + (name.size() > kLongestName ? with_header(name.size() + 1) : 0));
}

TarWriter::TarWriter(const std::filesystem::path& path) : file_(path, O_WRONLY | O_CREAT | O_TRUNC) {}

std::optional<Member> TarWriter::add(const std::string& name, const host::Descriptor& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return std::nullopt;
  if (name.size() > kLongestName) {
    append(header("././@LongLink", 'L', name.size() + 1, 0644, 0));
    append({name.c_str(), name.size() + 1});
    pad();
  }
  Member member{.name = name, .size = status.st_size, .mode = status.st_mode & 0777U};
  append(header(name, '0', member.size, member.mode, std::max<std::int64_t>(status.st_mtime, 0)));
  member.offset = size();
  Hasher hasher;
  for (auto left = static_cast<std::size_t>(member.size); left > 0;) {
    if (used_ == buffer_->size()) flush();
    const auto count = ::read(file.get(), &buffer_->at(used_), std::min(left, buffer_->size() - used_));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return std::nullopt;
    hasher.add({&buffer_->at(used_), static_cast<std::size_t>(count)});
    used_ += count;
    left -= count;
  }
  pad();
  member.digest = hasher.finish();
  return member;
}

Digest TarWriter::finish() {
  append(std::string(kEndBytes, '\0'));
  flush();
  file_.close();
  return hasher_.finish();
}

void TarWriter::append(std::string_view data) {
  while (!data.empty()) {
    if (used_ == buffer_->size()) flush();
    const auto count = data.copy(&buffer_->at(used_), buffer_->size() - used_);
    used_ += count;
    data.remove_prefix(count);
  }
}

void TarWriter::pad() { append(std::string((kBlock - static_cast<std::size_t>(size()) % kBlock) % kBlock, '\0')); }

void TarWriter::flush() {
  hasher_.add({buffer_->data(), used_});
  file_.write({buffer_->data(), used_});
  written_ = size();
  used_ = 0;
}

}  // namespace stint::transfer
