#include "engine/journal/segments.hpp"

#include <fmt/core.h>

#include <charconv>
#include <ranges>

#include "engine/journal/codec.hpp"

namespace stint::journal {
namespace {

// A line of an index has the hash of a job's name, and the segment, offset and size of its block, all in hex.
constexpr std::int64_t kLineBytes = 48;

// FNV-1a with a last mixing, since a search needs the hashes evenly spread. It is part of the stored format.
std::uint64_t long_hash_of(std::string_view text) {
  std::uint64_t hash = 14695981039346656037ULL;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 1099511628211ULL;
  hash = (hash ^ (hash >> 32U)) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 29U);
}

std::string index_line(const std::string& job, int segment, std::size_t offset, std::size_t size) {
  return fmt::format("{:016x} {:08x} {:012x} {:08x}\n", long_hash_of(job), segment, offset, size);
}

std::uint64_t hex_in(const std::string& line, std::size_t from) {
  std::uint64_t number = 0;
  std::from_chars(&line.at(from), line.data() + line.size(), number, 16);
  return number;
}

Strings lines_in_index(std::string_view text) {
  Strings lines;
  for (; std::ssize(text) >= kLineBytes; text.remove_prefix(kLineBytes)) lines.emplace_back(text.substr(0, kLineBytes));
  return lines;
}

int span_of(int segment) { return 1 << std::countr_zero(static_cast<unsigned>(segment)); }

std::vector<int> numbers_before(const Strings& names, std::string_view suffix) {
  std::vector<int> numbers;
  for (const auto& name : names) {
    if (const auto number = name.ends_with(suffix) ? parse_integer(name.substr(0, name.size() - suffix.size())) : 0;
        number > 0)
      numbers.push_back(static_cast<int>(number.value_or(0)));
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

std::string Block::text() const {
  auto all = encode(BlockHead{job, static_cast<int>(entries.size()), files, batch});
  for (const auto& entry : entries) all += entry.empty() ? "\n" : entry;
  return all;
}

bool Block::complete_from(const Block& other) {
  job = other.job;
  entries.resize(std::max(entries.size(), other.entries.size()));
  bool has_taken = false;
  for (std::size_t place = 0; place < other.entries.size(); ++place) {
    if (!entries[place].empty() || other.entries[place].empty()) continue;
    entries[place] = other.entries[place];
    has_taken = true;
  }
  return has_taken;
}

std::vector<Block> blocks_in(std::string_view text) {
  const auto take_line = [&] {
    const auto line = text.substr(0, text.find('\n') + 1);
    text.remove_prefix(line.size());
    return line;
  };
  std::vector<Block> blocks;
  while (!text.empty()) {
    BlockHead head;
    try {
      head = decode<BlockHead>(take_line(), "a packed record");
    } catch (const Unreadable&) {
      break;
    }
    Block block{std::move(head.job), {}, std::move(head.files), head.batch};
    while (std::ssize(block.entries) < head.entries) {
      const auto line = take_line();
      if (line.empty()) return blocks;
      block.entries.emplace_back(line.size() > 1 ? line : "");
    }
    blocks.push_back(std::move(block));
  }
  return blocks;
}

std::vector<int> Segments::numbers() const { return numbers_before(host_->list_folder(folder_), ".records"); }
std::vector<int> Segments::indexes() const { return numbers_before(host_->list_folder(folder_ / "index"), ""); }

std::vector<Block> Segments::blocks(int segment) const {
  return blocks_in(host_->read_file(records_file(segment)).value_or(""));
}

int Segments::next_number() const {
  const auto segments = numbers();
  const auto indexed = indexes();
  return std::max(segments.empty() ? 0 : segments.back(), indexed.empty() ? 0 : indexed.back()) + 1;
}

// Interpolation search: the hashes are sorted and evenly spread, so a few windows of lines are read.
std::optional<Strings> Segments::search(int index, std::uint64_t hash) const {
  constexpr std::int64_t kWindow = 64;
  const auto stamp = host_->stamp_of(index_file(index));
  if (!stamp) return std::nullopt;
  const auto read_lines = [&](std::int64_t first) {
    return lines_in_index(host_->read_part(index_file(index), first * kLineBytes, kWindow * kLineBytes));
  };
  std::int64_t low = 0;  // The first line that is not below the hash is in [low, high].
  std::int64_t high = stamp->size / kLineBytes;
  double low_hash = 0;
  double high_hash = 0x1p64;
  while (high - low >= kWindow) {
    const double share = (static_cast<double>(hash) - low_hash) / std::max(high_hash - low_hash, 1.0);
    const auto guess = low + static_cast<std::int64_t>(share * static_cast<double>(high - low)) - kWindow / 2;
    const auto first = std::clamp(guess, low, high - kWindow);
    const auto lines = read_lines(first);
    if (std::ssize(lines) < kWindow) return std::nullopt;
    const auto below = std::ranges::count_if(lines, [&](const std::string& line) { return hex_in(line, 0) < hash; });
    if (below > 0) std::tie(low, low_hash) = std::pair(first + below, static_cast<double>(hex_in(lines.back(), 0)));
    if (below < kWindow) std::tie(high, high_hash) = std::pair(first + below, static_cast<double>(hex_in(lines[0], 0)));
  }
  Strings found;
  for (; low < stamp->size / kLineBytes; low += kWindow) {
    const auto lines = read_lines(low);
    if (lines.empty()) return std::nullopt;
    std::ranges::copy_if(lines, std::back_inserter(found), [&](const auto& line) { return hex_in(line, 0) == hash; });
    if (hex_in(lines.back(), 0) > hash) break;
  }
  return found;
}

// A listing may be cached, so it looks past the end too.
int Segments::last_number() const {
  const auto indexed = indexes();
  int last = indexed.empty() ? 0 : indexed.back();
  while (host_->stamp_of(records_file(last + 1))) ++last;
  return last;
}

// An older block may hold a seal that has been revoked since, so none is given in place of one that may be lost.
std::optional<Block> Segments::find(const std::string& job) const {
  Block lost{job, {""}};
  bool may_have_lost_it = false;
  for (int last = last_number(), index = last; index > 0;) {
    const auto lines = search(index, long_hash_of(job));
    // The index has just been merged into a newer one.
    if (const int newest = lines ? last : last_number(); newest > last) {
      index = last = newest;
      continue;
    }
    if (!lines) {  // It has yet to be written, or a purge has taken it.
      auto all = blocks(index--);
      if (const auto own = std::ranges::find(all, job, &Block::job); own != all.end())
        return std::move(may_have_lost_it ? lost : *own);
      may_have_lost_it = may_have_lost_it || all.empty();
      continue;
    }
    for (const auto& line : std::views::reverse(*lines)) {
      const auto file = records_file(static_cast<int>(hex_in(line, 17)));
      auto found = blocks_in(host_->read_part(file, static_cast<std::int64_t>(hex_in(line, 26)),
                                              static_cast<std::int64_t>(hex_in(line, 39))));
      if (found.empty()) return lost;
      if (found[0].job == job) return std::move(may_have_lost_it ? lost : found[0]);
    }
    index -= span_of(index);
  }
  return std::nullopt;
}

Strings Segments::own_lines(int segment) const {
  Strings lines;
  std::size_t offset = 0;
  for (const auto& block : blocks(segment)) {
    const auto size = block.text().size();
    lines.push_back(index_line(block.job, segment, std::exchange(offset, offset + size), size));
  }
  return lines;
}

Strings Segments::index_lines(int segment) const {
  if (const auto text = host_->read_file(index_file(segment))) return lines_in_index(*text);
  auto lines = own_lines(segment);
  for (int step = 1; step < span_of(segment); step *= 2)
    std::ranges::move(index_lines(segment - step), std::back_inserter(lines));
  return lines;
}

void Segments::write_index(int segment, Strings lines) const {
  std::ranges::sort(lines);
  host_->write_file(index_file(segment), join(lines, ""), host::Durability::synced);
  for (const int part : indexes()) {
    if (part < segment && part > segment - span_of(segment)) host_->remove_file(index_file(part));
  }
}

void Segments::add(int segment, const std::vector<Block>& blocks) const {
  std::string text;
  Strings lines;
  for (const auto& block : blocks) {
    const auto offset = text.size();
    text += block.text();
    lines.push_back(index_line(block.job, segment, offset, text.size() - offset));
  }
  if (!host_->create_file(records_file(segment), text))
    throw Failure("{} has been written by another process", records_file(segment).string());
  for (int step = 1; step < span_of(segment); step *= 2)
    std::ranges::move(index_lines(segment - step), std::back_inserter(lines));
  write_index(segment, std::move(lines));
}

void Segments::renew_indexes() const {
  for (int last = next_number() - 1; last > 0; last -= span_of(last)) {
    Strings lines;
    for (int segment = last; segment > last - span_of(last); --segment)
      std::ranges::move(own_lines(segment), std::back_inserter(lines));
    write_index(last, std::move(lines));
  }
}

bool Segments::mend_indexes() const {
  bool has_mended = false;
  for (int segment = next_number() - 1; segment > 0; segment -= span_of(segment)) {
    if (host_->stamp_of(index_file(segment))) continue;
    write_index(segment, index_lines(segment));
    has_mended = true;
  }
  return has_mended;
}

}  // namespace stint::journal
