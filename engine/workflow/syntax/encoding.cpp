#include "engine/workflow/syntax/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "base/paths.hpp"
#include "base/text.hpp"
#include "engine/workflow/limits.hpp"

namespace stint::workflow {
namespace {

using namespace std::string_view_literals;

const char* wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ? "UTF-16" : nullptr;
}

std::string to_utf8(std::string input, const char* encoding, const Origin& file) {
  std::string output(input.size() * 2, '\0');
  char* from = input.data();
  char* to = output.data();
  std::size_t unread = input.size();
  std::size_t room = output.size();
  iconv_t converter = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    ::iconv(converter, &from, &unread, &to, &room);
    ::iconv_close(converter);
  }
  if (unread != 0) throw Fatal(file, "this looks like {} text, but cannot be decoded. Save it as UTF-8.", encoding);
  output.resize(output.size() - room);
  return output;
}

}  // namespace

std::string decode_text(std::string_view bytes, const Origin& file) {
  const char* encoding = wide_encoding(bytes);
  auto text = encoding != nullptr ? to_utf8(std::string(bytes), encoding, file) : std::string(bytes);
  while (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  // A lone CR ends lines only in a file that has no other line ends; a script may hold one on purpose.
  text = contains(text, "\n") ? replace_all(replace_all(text, "\r\r\n", "\n"), "\r\n", "\n")
                              : replace_all(text, "\r", "\n");
  if (const auto at = text.find('\0'); at != std::string::npos) {
    throw Fatal(origin_at(text, at, file),
                "there is a zero byte here, so this is no text file, or is UTF-16 without a byte order mark. Save it "
                "as UTF-8 text.");
  }
  return text;
}

std::optional<std::string> read_text_file(const std::filesystem::path& path) {
  std::error_code unknown;
  if (!std::filesystem::exists(path, unknown) || std::filesystem::is_directory(path, unknown)) return std::nullopt;
  const auto file = origin_in(shown_path(path), 1, 1);
  std::ifstream stream(path, std::ios::binary);
  std::string bytes;
  for (std::string block(1U << 16U, '\0'); stream && bytes.size() <= limits::kFileBytes;) {
    stream.read(block.data(), std::ssize(block));
    bytes.append(block, 0, static_cast<std::size_t>(stream.gcount()));
  }
  if (bytes.size() > limits::kFileBytes) {
    throw Fatal(file, "the file is larger than the limit of {} MiB. Split it, and keep data in files of its own.",
                limits::kFileBytes >> 20U);
  }
  if (!stream.eof()) throw Fatal(file, "the file cannot be read: {}.", std::generic_category().message(errno));
  return decode_text(bytes, file);
}

Origin origin_at(std::string_view text, std::size_t offset, Origin start) {
  const auto before = text.substr(0, offset);
  const auto line_start = before.rfind('\n');
  start.line += static_cast<int>(std::ranges::count(before, '\n'));
  start.column = static_cast<int>(line_start == std::string_view::npos ? start.column + offset : offset - line_start);
  return start;
}

std::string shown_path(const std::filesystem::path& path) {
  return path_below(path, std::filesystem::current_path()).value_or(path.lexically_normal());
}

}  // namespace stint::workflow
