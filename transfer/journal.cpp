#include "transfer/journal.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace stint::transfer {
namespace {

constexpr Format kFormat{"journal", 1};
constexpr const char* kFinished = "finished";
// More are merged into one, so that the folder stays small.
constexpr std::size_t kMostParts = 500;

bool has_proof(const Entry* entry) { return entry->state == State::proven && entry->kind != Kind::folder; }

}  // namespace

Journal::Journal(Folder& archive, const std::string& key, Inventory& inventory)
    : archive_(archive), inventory_(inventory), root_(below(kOwnFolder, "journal-" + key)) {}

void Journal::read(const Strings& parts, const std::function<void(const Record&)>& on_record) {
  const Fetched copies(archive_, parts);
  for (const auto& part : parts) read_records(copies.root() / part, archive_.address(part), kFormat, 2, on_record);
}

void Journal::load(Trust trust) {
  Strings trusted;
  for (const auto& name : names_in(archive_, root_)) {
    if (leaf_of(name) == kFinished && trust == Trust::all) trusted.push_back(name);
    if (!is_digits(leaf_of(name))) continue;
    parts_.push_back(name);
    last_number_ = parse_integer(leaf_of(name)).value_or(0);
  }
  trusted.insert(trusted.end(), parts_.begin(), parts_.end());
  read(trusted, [&](const Record& record) {
    auto* entry = inventory_.find(record.name);
    if (entry == nullptr || entry->mark != static_cast<std::uint64_t>(record.numbers[0])) return;
    entry->state = State::journaled;
    entry->digest = record.digest;
    entry->copy_mark = static_cast<std::uint64_t>(record.numbers[1]);
  });
}

std::string Journal::next_part() { return below(root_, fmt::format("{:09}", ++last_number_)); }

void Journal::store(const Parcel& parcel, const std::string& name) {
  Draft draft;
  draft.add(kFormat.first_line());
  for (const auto* entry : parcel) {
    if (!has_proof(entry)) continue;
    draft.add(format_record({entry->digest,
                             {static_cast<std::int64_t>(entry->mark), static_cast<std::int64_t>(entry->copy_mark)},
                             inventory_.name_of(*entry)}));
  }
  draft.store(archive_, name);
}

void Journal::add(const Parcel& parcel) {
  if (std::ranges::none_of(parcel, has_proof)) return;
  std::unique_lock lock(mutex_);
  const auto name = next_part();
  lock.unlock();
  store(parcel, name);
  lock.lock();
  parts_.push_back(name);
  if (parts_.size() < kMostParts) return;

  Draft merged;
  merged.add(kFormat.first_line());
  read(parts_, [&](const Record& record) { merged.add(format_record(record)); });
  const auto whole = next_part();
  merged.store(archive_, whole);
  archive_.discard(std::exchange(parts_, {whole}));
}

void Journal::finish() {
  const auto staying = inventory_.select([](const Entry& entry) { return has_proof(&entry) && !entry.to_purge; });
  if (staying.empty()) return clear();
  if (parts_.empty()) return;
  store(staying, below(root_, kFinished));
  archive_.discard(std::exchange(parts_, {}));
}

void Journal::clear() { archive_.discard({root_}); }

}  // namespace stint::transfer
