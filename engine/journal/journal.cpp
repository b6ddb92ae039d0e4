#include "engine/journal/journal.hpp"

#include <ranges>

#include "base/json.hpp"
#include "base/log_text.hpp"
#include "engine/journal/codec.hpp"

namespace stint::journal {
namespace {

// Stands for the run directory at the start of a stored path, so that the directory can move.
constexpr std::string_view kRootMark = "\"\xEE\xBC\x80RUN";

void sort_files(std::vector<FileRecord>& files) {
  if (!std::ranges::is_sorted(files, {}, &FileRecord::path)) std::ranges::sort(files, {}, &FileRecord::path);
}

// After a move, paths inside the run directory may sort otherwise among those outside it.
struct SortPaths {
  static void sort(Snapshot& snapshot) {
    sort_files(snapshot.files);
    std::ranges::sort(snapshot.removed);
    std::ranges::sort(snapshot.resumed);
  }
  static void sort(Writes& writes) {
    sort_files(writes.originals);
    for (auto* list : {&writes.paths, &writes.elsewhere, &writes.shared}) std::ranges::sort(*list);
  }
  void operator()(Started& entry) const { sort(entry.before); }
  void operator()(Exited& entry) const {
    sort(entry.files);
    if (entry.writes) sort(*entry.writes);
  }
  void operator()(Tracked& entry) const { sort(entry.writes); }
  void operator()(Left& entry) const { sort(entry.files); }
  void operator()(Sealed& entry) const {
    sort(entry.seal.snapshot);
    if (entry.writes) sort(*entry.writes);
  }
  void operator()(Relocated& entry) const {
    if (entry.consumed) std::ranges::sort(entry.consumed->paths);
  }
  void operator()(auto& /*entry*/) const {}
};

void note_what_came_before(Entry& entry, const JobRecord& record) {
  if (auto* ordered = std::get_if<Ordered>(&entry)) ordered->is_before_work = record.has_only_orders();
  if (auto* blocked = std::get_if<Blocked>(&entry)) blocked->is_before_work = record.has_only_orders();
}

}  // namespace

std::string Journal::text_of(const Entry& entry) const {
  const auto root = "\"" + stored_text(layout.root.native());
  const std::string mark(kRootMark);
  return replace_all(replace_all(encode(entry), root + "/", mark + "/"), root + "\"", mark + "\"");
}

Entry Journal::entry_in(const std::string& text, const host::Path& file) const {
  auto entry = decode<Entry>(
      contains(text, kRootMark) ? replace_all(text, kRootMark, "\"" + stored_text(layout.root.native())) : text, file);
  std::visit(SortPaths(), entry);
  return entry;
}

void Journal::add(Known& known, std::string text, const Entry& entry) {
  if (std::holds_alternative<Ordered>(entry)) known.orders.push_back(known.block.entries.size());
  known.block.entries.push_back(std::move(text));
  known.record = fold({&entry, 1}, std::move(known.record));
}

void Journal::add_text(Known& known, std::string text) {
  const auto file = layout.entry(known.block.job, known.record.entries + 1);
  Entry entry;
  try {
    entry = entry_in(text, file);
    if (text.find('\n') != text.size() - 1) text = text_of(entry);  // A block needs it on one line.
  } catch (const Unreadable&) {
    entry = Lost{file.string() + " is missing or damaged"};
    text.clear();
  }
  add(known, std::move(text), entry);
}

std::vector<int> Journal::entry_numbers(const std::string& job) {
  std::vector<int> numbers;
  for (const auto& name : host_.list_folder(layout.job(job))) {
    if (name.ends_with(kEntrySuffix))
      numbers.push_back(static_cast<int>(parse_integer(name.substr(0, name.size() - kEntrySuffix.size())).value_or(0)));
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<Block> Journal::find_packed(const std::string& job, bool has_entries) {
  return has_entries || !may_be_packed || may_be_packed(job) ? segments_.find(job) : std::nullopt;
}

// The last is made first, so that no reader takes a part for the whole. Then all are written again in order: a purge
// goes by age, and must never take a journal's end before its start.
void Journal::write_again(const Block& block, std::size_t first) {
  const auto file = [&](std::size_t place) { return layout.entry(block.job, static_cast<int>(place) + 1); };
  for (auto place = block.entries.size(); place-- > first;) {
    if (!block.entries[place].empty()) host_.create_file(file(place), block.entries[place]);
  }
  for (auto place = first; place < block.entries.size(); ++place) {
    auto text = host_.read_file(file(place)).value_or("");
    try {
      std::ignore = entry_in(text, file(place));
    } catch (const Unreadable&) {
      text = block.entries[place];
    }
    if (!text.empty()) host_.write_file(file(place), text, host::Durability::synced);
  }
}

// False if an entry has gone since the listing, as it does while the job is being packed.
bool Journal::try_load(Known& known, int& at_least, int tries) {
  const bool is_retry = tries > 1;
  const bool is_last_try = tries == 3;
  const auto& job = known.block.job;
  const auto present = entry_numbers(job);
  // A job is packed only once it is sealed or closed, so the segments cannot have one that is still fresh in its batch.
  if (auto own = job == own_job_ && present.empty() && known.record.entries == 0 ? batches.find(job) : std::nullopt;
      own && !own->is_closed && own->block.entries.size() == 1) {
    add_text(known, std::move(own->block.entries[0]));
    std::tie(known.pooled, known.open_batch) = std::pair(1, own->block.batch);
    return true;
  }
  // Entries that are cached here may have been packed by a daemon that has taken over.
  const bool has_entries = is_retry || !present.empty() || known.record.entries > 0;
  auto packed = is_retry || present.empty() || present[0] != 1 ? find_packed(job, has_entries) : std::nullopt;
  const bool lacks_start = !packed && (present.empty() || present[0] != 1);
  const bool may_be_in_batch = lacks_start && (may_be_pooled ? may_be_pooled(job) : batches.are_in_use());
  auto pooled = may_be_in_batch ? batches.find(job) : std::nullopt;
  if (may_be_in_batch && !pooled) packed = find_packed(job, has_entries);  // A batch goes once its jobs are packed.
  known.packed = packed ? static_cast<int>(packed->entries.size()) : 0;
  known.pooled = pooled ? static_cast<int>(pooled->block.entries.size()) : 0;
  known.open_batch = pooled && !pooled->is_closed ? pooled->block.batch : 0;
  const int outside = std::max(known.packed, known.pooled);
  if (auto* start = packed ? &*packed : pooled ? &pooled->block : nullptr) {
    known.block.files = std::move(start->files);
    while (known.record.entries < outside) add_text(known, std::move(start->entries[known.block.entries.size()]));
  }
  if (known.open_batch != 0 && known.record.entries == outside && present.empty()) return true;
  const bool was_purged =
      !is_retry && known.record.entries > outside && !std::ranges::binary_search(present, outside + 1);
  // Entries exist beyond a batch that looks open, so the batch has lost its end or its fence.
  if (known.open_batch != 0) {
    batches.close(job, known.open_batch);
    known.open_batch = 0;
  }
  // After a scratch purge, write the cached entries back, unless the whole campaign has been deleted.
  if (was_purged && !host_.list_folder(layout.jobs()).empty())
    write_again(known.block, static_cast<std::size_t>(outside));
  at_least = std::max(present.empty() ? 0 : present.back(), at_least);
  // A listing may be cached, so it looks past the end too.
  for (;;) {
    auto text = host_.read_file(layout.entry(job, known.record.entries + 1));
    if (!text && known.record.entries >= at_least) break;
    if (!text && !is_last_try) return false;
    add_text(known, std::move(text).value_or(""));
  }
  return true;
}

Journal::Known& Journal::load(const std::string& job, int at_least) {
  auto& known = known_[job];
  // Drop a cache that has gaps: the lost entries may have been restored since.
  if (std::ranges::any_of(known.block.entries, &std::string::empty)) known = {};
  known.block.job = job;
  if (is_in_own_turn(job) && !batches.is_closed(job, known.open_batch)) return known;
  if (known.record.entries > 0 && known.packed == 0 && known.pooled == 0) {
    Strings later;
    const auto next = [&] { return known.record.entries + static_cast<int>(later.size()) + 1; };
    while (auto text = host_.read_file(layout.entry(job, next()))) later.push_back(std::move(*text));
    if (next() > at_least && host_.stamp_of(layout.entry(job, 1))) {
      for (auto& text : later) add_text(known, std::move(text));
      return known;
    }
  }
  for (int tries = 1; !try_load(known, at_least, tries); ++tries) continue;
  return known;
}

// Only the jobs at work stay in memory, and the last other one, which is often asked for twice.
void Journal::forget_if_settled(const std::string& job) {
  const auto is_settled = [&](const std::string& name) {
    const auto found = known_.find(name);
    return found != known_.end() && !found->second.record.has_open_attempt() &&
           (found->second.record.seal || !found->second.record.is_ordered || found->second.open_batch != 0) &&
           name != own_job_;
  };
  if (job == last_settled_ || !is_settled(job)) return;
  if (is_settled(last_settled_)) known_.erase(last_settled_);
  last_settled_ = job;
}

JobRecord Journal::read(const std::string& job) {
  auto record = load(job).record;
  forget_if_settled(job);
  return record;
}

JobRecord Journal::recall(const std::string& job) {
  const auto remembered = known_.find(job);
  return remembered != known_.end() ? remembered->second.record : read(job);
}

std::optional<Seal> Journal::seal(const std::string& job) {
  if (const auto present = known_.contains(job) ? std::vector<int>{} : entry_numbers(job);
      !present.empty() && present[0] == 1) {
    const auto file = layout.entry(job, present.back());
    try {
      auto last = entry_in(host_.read_file(file).value_or(""), file);
      auto* sealed = std::get_if<Sealed>(&last);
      if (sealed != nullptr && !host_.stamp_of(layout.entry(job, present.back() + 1))) return std::move(sealed->seal);
    } catch (const Unreadable&) {
      return read(job).seal;
    }
  }
  return read(job).seal;
}

// A writer that has slept through the packing of its job can link a number that is taken in the segment.
bool Journal::has_won(Known& known, const std::string& text) {
  const auto& job = known.block.job;
  const int number = known.record.entries + 1;
  if (number > 1 && known.packed == 0 && known.pooled == 0 && host_.stamp_of(layout.entry(job, 1))) return true;
  const auto packed = find_packed(job, number > 1);
  if (!packed || std::ssize(packed->entries) < number) return true;
  host_.remove_file(layout.entry(job, number));
  return packed->entries[static_cast<std::size_t>(number - 1)] == text;
}

void Journal::write_in_turn(const std::string& job, const Turn& turn) {
  known_.erase(std::exchange(own_job_, job));
  known_.erase(job);
  own_turn_ = turn;
}

std::optional<int> Journal::open_batch_of(const std::string& job) const {
  const auto known = known_.find(job);
  return known != known_.end() && known->second.open_batch != 0 ? std::optional(known->second.open_batch)
                                                                : std::nullopt;
}

bool Journal::is_in_own_turn(const std::string& job) const {
  return job == own_job_ && open_batch_of(job) == own_turn_.batch;
}

host::Path Journal::file_with_last_entry(const std::string& job, int number) const {
  const auto known = known_.find(job);
  return job == own_job_ && known != known_.end() && number <= known->second.pooled ? batches.file_of(own_turn_)
                                                                                    : layout.entry(job, number);
}

// False if the journal has to be read again.
bool Journal::link(Known& known, const Entry& entry, const std::string& text) {
  const auto job = known.block.job;
  const int number = known.record.entries + 1;
  if (known.open_batch == 0) return host_.create_file(layout.entry(job, number), text) && has_won(known, text);
  if (!is_in_own_turn(job)) {
    batches.close(job, known.open_batch);
    return false;
  }
  // These need no fsync: a later entry is synced before the job changes any file.
  const bool may_skip_sync =
      std::holds_alternative<Ordered>(entry) ||
      (std::holds_alternative<Claimed>(entry) && known.record.order && known.record.order->files.has_files());
  try {
    if (!batches.append(own_turn_, job, number, text,
                        may_skip_sync ? host::Durability::cached : host::Durability::synced))
      return false;
  } catch (const Failure&) {
    known = {{job}};  // It may have been written all the same.
    throw;
  }
  ++known.pooled;
  return true;
}

bool Journal::append(const std::string& job, Entry entry) {
  const auto remembered = known_.find(job);
  // A stale cache is safe here: the link then fails, and the journal is read again.
  auto* known =
      remembered != known_.end() && remembered->second.record.entries > 0 && admits(remembered->second.record, entry)
          ? &remembered->second
          : &load(job);
  bool is_added = false;
  while (!is_added && admits(known->record, entry)) {
    const int number = known->record.entries + 1;
    note_what_came_before(entry, known->record);
    auto text = text_of(entry);
    const int at_least = known->open_batch == 0 ? number : 0;
    is_added = link(*known, entry, text);
    is_added ? add(*known, std::move(text), entry) : static_cast<void>(known = &load(job, at_least));
  }
  forget_if_settled(job);
  return is_added;
}

void Journal::append_all(std::vector<std::pair<std::string, Entry>> entries) {
  std::vector<const std::pair<std::string, Entry>*> admitted;
  std::vector<const std::pair<std::string, Entry>*> losers;
  std::vector<host::FileText> files;
  for (auto& each : entries) {
    const auto& record = load(each.first).record;
    if (!admits(record, each.second)) continue;
    if (open_batch_of(each.first)) {
      losers.push_back(&each);
      continue;
    }
    admitted.push_back(&each);
    note_what_came_before(each.second, record);
    files.push_back({layout.entry(each.first, record.entries + 1), text_of(each.second)});
  }
  const auto created = host_.create_files(files);

  for (std::size_t i = 0; i < files.size(); ++i) {
    auto& known = known_.at(admitted[i]->first);
    created[i] != 0 && has_won(known, files[i].content) ? add(known, std::move(files[i].content), admitted[i]->second)
                                                        : losers.push_back(admitted[i]);
  }
  for (const auto* loser : losers) append(loser->first, loser->second);
}

Strings Journal::names_spread_in(const host::Path& folder) {
  Strings names;
  for (const auto& part : host_.list_folder(folder))
    std::ranges::move(host_.list_folder(folder / part), std::back_inserter(names));
  return names;
}

Strings Journal::unpacked_jobs() {
  auto names = jobs_with_folders();
  for (const int batch : batches.numbers()) {
    Batches::Cursor start;
    std::ranges::move(batches.news(batch, start), std::back_inserter(names));
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Strings Journal::recorded_jobs() {
  auto names = unpacked_jobs();
  for (const int segment : segments_.numbers()) {
    for (auto& packed : segments_.blocks(segment)) names.push_back(std::move(packed.job));
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Block Journal::block(const std::string& job) {
  auto copy = load(job).block;
  forget_if_settled(job);
  return copy;
}

Block Journal::compact(const Known& known) const {
  const auto& record = known.record;
  auto copy = known.block;
  if (record.order && !record.has_open_attempt() && (record.seal || !record.is_ordered)) {
    // A slot walks along `next`, and a later archive job takes up what this one has left.
    Order kept{.job = copy.job, .next = record.next(), .archive = record.order->archive};
    const auto& setup = (record.claimed_order ? record.claimed_order : record.order)->setup;
    std::tie(kept.setup.modules, kept.setup.spack) = std::tie(setup.modules, setup.spack);  // For `stint trace`.
    const auto outline = text_of(Ordered{std::move(kept)});
    for (const auto place : known.orders) copy.entries[place] = outline;
  }
  return copy;
}

Block Journal::compact_block(const std::string& job) {
  auto copy = compact(load(job));
  forget_if_settled(job);
  return copy;
}

std::optional<Block> Journal::unpacked_block(const std::string& job) {
  const auto remembered = known_.find(job);
  const auto& known = remembered != known_.end() ? remembered->second : load(job);
  auto copy = known.packed < known.record.entries ? std::optional(compact(known)) : std::nullopt;
  forget_if_settled(job);
  return copy;
}

JobRecord Journal::fold_block(const Block& block) {
  Known known{{block.job}};
  for (const auto& text : block.entries) add_text(known, text);
  return std::move(known.record);
}

bool Journal::put_back(const Block& copy) {
  known_.erase(copy.job);
  const auto known = load(copy.job);
  known_.erase(copy.job);
  auto whole = known.block;
  if (!whole.complete_from(copy)) return false;
  if (known.open_batch != 0) batches.close(copy.job, known.open_batch);
  // A gap in a segment can be filled only by a folder that has all.
  const auto& own = known.block.entries;
  const bool is_segment_right = std::equal(own.begin(), own.begin() + known.packed, whole.entries.begin());
  write_again(whole, is_segment_right ? static_cast<std::size_t>(known.packed) : 0);
  return true;
}

void Journal::remove_entries(const std::string& job, int up_to) {
  known_.erase(job);
  for (const int number : entry_numbers(job)) {
    if (number <= up_to) host_.remove_file(layout.entry(job, number));
  }
}

host::Path Journal::logs_file_of(const PackedFile& file) const {
  return file.pooled.empty() ? segments_.logs_file(file.segment) : layout.pool() / host::Path(file.pooled).filename();
}

std::optional<PackedFile> Journal::packed_file(const std::string& job, int attempt, std::string_view kind) {
  auto packed = segments_.find(job);
  const auto files = packed ? std::move(packed->files) : batches.find(job).value_or(Batches::Part{}).block.files;
  const auto found =
      std::ranges::find(files, layout.attempt_file(job, attempt, kind).filename().string(), &PackedFile::name);
  return found != files.end() && host_.stamp_of(logs_file_of(*found)) ? std::optional(*found) : std::nullopt;
}

std::optional<std::int64_t> Journal::size_of(const std::string& job, int attempt, std::string_view kind) {
  for (const auto& file : {layout.attempt_file(job, attempt, kind), layout.loose_file(job, attempt, kind)}) {
    if (const auto stamp = host_.stamp_of(file)) return stamp->size;
  }
  const auto packed = packed_file(job, attempt, kind);
  return packed ? std::optional(packed->size) : std::nullopt;
}

std::string Journal::read_part(const std::string& job, int attempt, std::string_view kind, std::int64_t from,
                               std::int64_t most) {
  for (const auto& file : {layout.attempt_file(job, attempt, kind), layout.loose_file(job, attempt, kind)}) {
    if (auto text = host_.read_part(file, from, most); !text.empty() || host_.stamp_of(file)) return text;
  }
  const auto packed = packed_file(job, attempt, kind);
  if (!packed || from >= packed->size) return {};
  return host_.read_part(logs_file_of(*packed), packed->offset + from, std::min(most, packed->size - from));
}

std::string Journal::log_tail(const std::string& job, int attempt, int lines) {
  constexpr std::int64_t kMostRead = std::int64_t{16} << 20U;
  const auto size = size_of(job, attempt, "log").value_or(0);
  // Further back, until a long line no longer hides those before it.
  for (auto bytes = host::kTailBytes;; bytes *= 32) {
    const auto end = read_part(job, attempt, "log", std::max<std::int64_t>(size - bytes, 0), bytes);
    if (bytes >= std::min(size, kMostRead) || std::ranges::count(end, '\n') > lines) return readable_tail(end, lines);
  }
}

}  // namespace stint::journal
