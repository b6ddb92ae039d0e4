#include "engine/journal/batches.hpp"

#include <algorithm>

#include "engine/journal/codec.hpp"
#include "host/descriptor.hpp"

namespace stint::journal {
namespace {

// A line of a turn is "JOB NUMBER ENTRY". Each starts with this mark, so a line that a full disk has cut short does not
// spoil the next. Number 0 lists files, and a line of one word ends the turn.
constexpr char kLineStart = '\x1e';
constexpr std::string_view kGivenBack = "given_back";
constexpr std::string_view kFinished = "finished";
constexpr std::string_view kCutSuffix = " cut";

}  // namespace

host::Path Batches::file_of(const Turn& turn) const {
  return fmt::format("{}/turns/{}.{}", folder_.native(), turn.batch, turn.number);
}

host::Path Batches::fence(const std::string& job, int batch) const {
  return fmt::format("{}/closed/{}/{}", folder_.native(), batch, job);
}

bool Batches::are_in_use() {
  return are_in_use_ = are_in_use_ || !host_.list_folder(folder_ / "orders" / "index").empty();
}

int Batches::add(const BatchHead& head, std::vector<Block> orders) {
  orders_.mend_indexes();
  const int batch = orders_.next_number();
  for (auto& block : orders) block.batch = batch;
  orders.insert(orders.begin(), {.entries = {encode(head)}});
  orders_.add(batch, orders);
  return batch;
}

// The orders go before the fences, or a closed job would look open again in between.
void Batches::remove(int batch) {
  orders_.mend_indexes();
  host_.remove_file(orders_.records_file(batch));
  for (int turn = last_turn(batch).first; turn > 0; --turn) host_.remove_file(file_of({batch, turn}));
  const auto fences = fence("", batch).parent_path();
  for (const auto& name : host_.list_folder(fences)) host_.remove_file(fences / name);
  host_.remove_empty_folder(fences);
  std::erase_if(loaded_, [&](const Loaded& each) { return each.batch == batch; });
}

std::optional<BatchHead> Batches::head(int batch) const {
  constexpr std::int64_t kMostBytes = 128 << 10;
  const auto start = host_.read_part(orders_.records_file(batch), 0, kMostBytes);
  const auto first = start.find('\n') + 1;
  try {
    return decode<BatchHead>(start.substr(first, start.find('\n', first) - first), "a batch");
  } catch (const Unreadable&) {
    return std::nullopt;
  }
}

void Batches::read_on(int batch, Cursor& cursor, const OnLine& on_line) const {
  constexpr std::int64_t kAll = std::int64_t{1} << 40;
  do {
    if (cursor.is_given_back) {
      if (!host_.stamp_of(file_of({batch, cursor.turn + 1}))) return;
      cursor = {.turn = cursor.turn + 1, .is_given_back = false};
    }
    const auto text = host_.read_part(file_of({batch, cursor.turn}), cursor.offset, kAll);
    for (std::string_view rest = text; contains(rest, "\n");) {
      auto line = rest.substr(0, rest.find('\n') + 1);
      rest.remove_prefix(line.size());
      cursor.offset += std::ssize(line);
      line.remove_prefix(line.rfind(kLineStart) + 1);
      const auto first = line.find(' ');
      const auto second = line.find(' ', first + 1);
      cursor.is_finished = trim(line) == kFinished;
      cursor.is_given_back = cursor.is_finished || trim(line) == kGivenBack;
      const auto number =
          second != std::string_view::npos ? parse_integer(line.substr(first + 1, second - first - 1)) : std::nullopt;
      if (number) on_line(line.substr(0, first), static_cast<int>(*number), line.substr(second + 1));
    }
  } while (cursor.is_given_back);
}

Strings Batches::news(int batch, Cursor& cursor) const {
  Strings jobs;
  read_on(batch, cursor,
          [&](std::string_view job, int /*number*/, std::string_view /*text*/) { jobs.emplace_back(job); });
  std::ranges::sort(jobs);
  jobs.erase(std::ranges::unique(jobs).begin(), jobs.end());
  return jobs;
}

Batches::Loaded* Batches::loaded_with(const std::string& job) {
  constexpr std::size_t kMostLoaded = 3;
  const auto found = std::ranges::find_if(loaded_, [&](const Loaded& each) { return each.blocks.contains(job); });
  if (found != loaded_.end()) {
    loaded_.splice(loaded_.begin(), loaded_, found);
    return &loaded_.front();
  }
  const int batch = orders_.find(job).value_or(Block{}).batch;
  if (batch == 0) return nullptr;
  if (loaded_.size() == kMostLoaded) loaded_.pop_back();
  auto& loaded = loaded_.emplace_front(Loaded{batch});
  for (auto& block : orders_.blocks(batch)) loaded.blocks.emplace(std::string(block.job), std::move(block));
  return loaded.blocks.contains(job) ? &loaded : nullptr;
}

Block Batches::latest(Loaded& loaded, const std::string& job) const {
  constexpr int kMostEntries = 1'000'000;
  read_on(loaded.batch, loaded.cursor, [&](std::string_view name, int number, std::string_view text) {
    const auto found = loaded.blocks.find(std::string(name));
    if (found == loaded.blocks.end() || number < 0 || number > kMostEntries) return;
    auto& block = found->second;
    if (number == 0) {
      loaded.file_lists[found->first] += text;
    } else if (number > std::ssize(block.entries)) {
      block.entries.resize(static_cast<std::size_t>(number));  // Any between are lost.
      block.entries.back() = text;
    }
  });
  auto& block = loaded.blocks.at(job);
  if (const auto lists = loaded.file_lists.extract(job)) {
    for (auto& listed : blocks_in(lists.mapped())) std::ranges::move(listed.files, std::back_inserter(block.files));
  }
  return block;
}

bool Batches::is_closed(const std::string& job, int batch) const {
  return host_.stamp_of(fence(job, batch)) || !host_.stamp_of(orders_.records_file(batch));
}

Strings Batches::closed_jobs(int batch) const {
  auto names = host_.list_folder(fence("", batch).parent_path());
  std::erase_if(names, [](const std::string& name) { return name.ends_with(kCutSuffix); });
  return names;
}

// How many of the job's entries in the batch stand. The first caller records that number, so call it only after seeing
// the job's fence.
std::size_t Batches::cut(Loaded& loaded, const std::string& job) {
  const auto file = fence(job + std::string(kCutSuffix), loaded.batch);
  const auto found = latest(loaded, job).entries.size();
  auto text = host_.read_file(file);
  try {
    if (!text && host_.stamp_of(orders_.records_file(loaded.batch)) && !host_.create_file(file, std::to_string(found)))
      text = host_.read_file(file);
  } catch (const host::SystemFailure& error) {
    // A read-only user changes no job, so needs no recorded cut.
    if (error.number != EACCES && error.number != EROFS) throw;
  }
  return static_cast<std::size_t>(parse_integer(text.value_or("")).value_or(static_cast<std::int64_t>(found)));
}

std::optional<Batches::Part> Batches::find(const std::string& job) {
  auto* loaded = loaded_with(job);
  if (loaded == nullptr) return std::nullopt;
  auto block = latest(*loaded, job);
  if (!is_closed(job, loaded->batch)) return Part{std::move(block)};
  if (!host_.stamp_of(orders_.records_file(loaded->batch))) {
    loaded_.pop_front();
    return std::nullopt;
  }
  const auto count = cut(*loaded, job);
  block = latest(*loaded, job);
  block.entries.resize(count);
  return Part{std::move(block), true};
}

void Batches::close(const std::string& job, int batch) {
  host_.create_file(fence(job, batch), "");
  find(job);
}

std::pair<int, std::string> Batches::last_turn(int batch) const {
  constexpr std::int64_t kEndBytes = 16;
  int turn = 0;
  std::int64_t size = 0;
  for (; const auto stamp = host_.stamp_of(file_of({batch, turn + 1})); ++turn) size = stamp->size;
  if (turn == 0) return {0, std::string(kGivenBack)};
  const auto end = host_.read_part(file_of({batch, turn}), std::max<std::int64_t>(size - kEndBytes, 0), kEndBytes);
  return {turn, end.ends_with('\n') ? std::string(trim(split(end, kLineStart).back())) : ""};
}

Batches::State Batches::state_of(int batch) const {
  const auto word = last_turn(batch).second;
  return word == kFinished ? State::finished : word == kGivenBack ? State::free : State::taken;
}

std::optional<Turn> Batches::take(int batch, const std::string& holder) {
  const auto [last, word] = last_turn(batch);
  const Turn turn{batch, last + 1};
  const bool is_free = word == kGivenBack || word == kFinished;
  if (!is_free || !host_.create_file(file_of(turn), fmt::format("{}by {}\n", kLineStart, holder))) return std::nullopt;
  // A scratch purge may have taken the first turns. This one then only fills a gap, and another node may hold a later
  // one.
  const auto prefix = fmt::format("{}.", batch);
  const auto is_later = [&](const std::string& name) {
    return name.starts_with(prefix) && parse_integer(name.substr(prefix.size())).value_or(0) > turn.number;
  };
  if (std::ranges::none_of(host_.list_folder(file_of(turn).parent_path()), is_later)) return turn;
  give_back(turn, false);
  return take(batch, holder);
}

void Batches::give_back(const Turn& turn, bool is_finished) {
  if (host_.stamp_of(file_of(turn)))
    host_.append_file(file_of(turn), fmt::format("{}{}\n", kLineStart, is_finished ? kFinished : kGivenBack),
                      host::Durability::synced);
}

bool Batches::append(const Turn& turn, const std::string& job, int number, const std::string& text,
                     host::Durability durability) {
  host_.append_file(file_of(turn), fmt::format("{}{} {} {}", kLineStart, job, number, text), durability);
  if (!is_closed(job, turn.batch)) return true;
  const auto part = find(job);
  return part && std::ssize(part->block.entries) >= number;
}

std::vector<host::Path> Batches::stow(const Turn& turn, const Layout& layout, const std::string& job, int attempt) {
  constexpr std::int64_t kLargest = 1 << 20;
  const auto name = fmt::format("{}.{}.logs", turn.batch, turn.number);
  Block listed{job};
  std::string contents;
  std::vector<host::Path> taken;
  for (const auto* kind : {"cmd", "log"}) {
    const auto file = layout.loose_file(job, attempt, kind);
    const auto stamp = host_.stamp_of(file);
    if (!stamp || stamp->size > kLargest) continue;
    const auto content = stamp->size > 0 ? host_.read_part(file, 0, kLargest) : "";
    listed.files.push_back({fmt::format("{}.{}", attempt, kind), 0, std::ssize(contents), std::ssize(content), name});
    contents += content;
    taken.push_back(file);
  }
  if (taken.empty()) return {};
  const auto start = host_.append_file(folder_ / name, contents, host::Durability::cached);
  for (auto& file : listed.files) file.offset += start;
  host_.append_file(file_of(turn), fmt::format("{}{} 0 {}", kLineStart, job, listed.text()), host::Durability::cached);
  if (is_closed(job, turn.batch)) return {};  // Keep the originals: a closed job may be packed at any moment.
  return taken;
}

}  // namespace stint::journal
