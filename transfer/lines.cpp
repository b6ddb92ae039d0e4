#include "transfer/lines.hpp"

#include <fcntl.h>

#include <charconv>

#include "base/error.hpp"

namespace stint::transfer {
namespace {

constexpr std::size_t kPieceBytes = 65536;

}  // namespace

void for_each_line(const host::Path& file, const std::function<void(std::string_view)>& on_line) {
  const host::Descriptor input(file, O_RDONLY);
  std::vector<char> piece(kPieceBytes);
  std::string text;
  while (const auto count = input.read(piece)) {
    text.append(piece.data(), count);
    std::size_t start = 0;
    for (auto end = text.find('\n'); end != std::string::npos; end = text.find('\n', start)) {
      on_line(std::string_view(text).substr(start, end - start));
      start = end + 1;
    }
    text.erase(0, start);
  }
  if (!text.empty()) on_line(text);
}

std::string Format::first_line() const { return fmt::format("stint {} {}\n", kind, version); }

bool Format::accepts(std::string_view line, const std::string& file) const {
  const auto fields = words(line);
  if (fields.size() < 3 || fields[0] != "stint" || fields[1] != kind) return false;
  const auto found = parse_integer(fields[2]);
  if (found > version) {
    throw Failure("{} is a {} of format {}, and this stint reads up to {}. Use a newer stint.", file, kind, *found,
                  version);
  }
  return found.has_value();
}

std::string format_record(const Record& record) {
  auto line = to_hex(record.digest);
  for (const auto number : record.numbers) line.append(" ").append(std::to_string(number));
  return line.append(" ").append(escape_name(record.name)).append("\n");
}

std::optional<Record> parse_record(std::string_view line, std::size_t numbers) {
  const auto take_field = [&] {
    const auto field = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(line.size(), field.size() + 1));
    return field;
  };
  const auto digest = parse_digest(take_field());
  if (!digest) return std::nullopt;
  Record record{.digest = *digest, .numbers = std::vector<std::int64_t>(numbers)};
  for (auto& number : record.numbers) {
    const auto field = take_field();
    const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
    if (error != std::errc() || end != field.data() + field.size()) return std::nullopt;
  }
  record.name = unescape_name(line);
  if (!stays_inside(record.name)) return std::nullopt;
  return record;
}

bool read_records(const host::Path& file, const std::string& address, const Format& format, std::size_t numbers,
                  const std::function<void(const Record&)>& on_record) {
  std::optional<bool> is_known;
  bool is_whole = true;
  for_each_line(file, [&](std::string_view line) {
    if (!is_known) {
      is_known = format.accepts(line, address);
    } else if (const auto record = parse_record(line, numbers); record && *is_known) {
      on_record(*record);
    } else {
      is_whole = false;
    }
  });
  return is_whole && is_known.value_or(false);
}

Draft::Draft() : path_(folder_.path() / ("draft-" + host::random_hex(12))), file_(path_, O_WRONLY | O_CREAT) {}

void Draft::add(std::string_view text) {
  empty_ = empty_ && text.empty();
  buffer_ += text;
  if (buffer_.size() >= kPieceBytes) flush();
}

void Draft::flush() {
  hasher_.add(buffer_);
  file_.write(buffer_);
  buffer_.clear();
}

void Draft::store(Folder& folder, const std::string& name) {
  flush();
  file_.close();
  folder.store(name, path_);
}

Digest Draft::store_proven(Folder& folder, const std::string& name) {
  store(folder, name);
  const auto written = hasher_.finish();
  for (int tries = 1; folder.hash({name}, Reading::from_disk)[0] != written; ++tries) {
    if (tries == 3) throw Failure("{} does not read back as it was written. Check that storage.", folder.address(name));
    folder.store(name, path_);
  }
  return written;
}

}  // namespace stint::transfer
