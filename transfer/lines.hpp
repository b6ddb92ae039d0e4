#pragma once

#include <functional>
#include <optional>

#include "host/descriptor.hpp"
#include "transfer/folder.hpp"

// An archive's records are lines of text, read and written piece by piece: they may name a million files.
namespace stint::transfer {

void for_each_line(const host::Path& file, const std::function<void(std::string_view)>& on_line);

// A kind of record. Its first line is "stint KIND VERSION".
struct Format {
  std::string_view kind;
  int version = 1;
  [[nodiscard]] std::string first_line() const;
  // False if the line is damaged. Throws, naming the file, if it tells of a newer version.
  [[nodiscard]] bool accepts(std::string_view line, const std::string& file) const;
};

// The other lines: a hash, some numbers and a name, with a blank between them.
struct Record {
  Digest digest{};
  std::vector<std::int64_t> numbers;
  std::string name;
};
std::string format_record(const Record& record);
std::optional<Record> parse_record(std::string_view line, std::size_t numbers);
// False if a line was damaged, and passed over. `address` names the file in messages.
bool read_records(const host::Path& file, const std::string& address, const Format& format, std::size_t numbers,
                  const std::function<void(const Record&)>& on_record);

// A text that is gathered in a temporary file.
class Draft {
 public:
  Draft();
  void add(std::string_view text);
  [[nodiscard]] bool empty() const { return empty_; }
  // Returns once it has been read back from the disk there.
  Digest store_proven(Folder& folder, const std::string& name);
  void store(Folder& folder, const std::string& name);

 private:
  void flush();

  host::TemporaryFolder folder_;
  host::Path path_;
  host::Descriptor file_;
  std::string buffer_;
  Hasher hasher_;
  bool empty_ = true;
};

}  // namespace stint::transfer
