#include "transfer/inventory.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace stint::transfer {
namespace {

std::pair<std::uint32_t, std::string_view> key_of(const Entry& entry) { return {entry.folder, entry.leaf}; }

}  // namespace

Entry& Inventory::add(const std::string& name, const Stamp& stamp) {
  auto folder = folder_numbers_.find(parent_of(name));
  if (folder == folder_numbers_.end()) {
    folder = folder_numbers_.emplace(parent_of(name), folders_.size()).first;
    folders_.push_back(&folder->first);
  }
  const auto leaf = leaf_of(name);
  auto* text = static_cast<char*>(leaves_.allocate(leaf.size() + 1, 1));
  text[leaf.copy(text, leaf.size())] = '\0';
  return entries_.emplace_back(Entry{.leaf = text,
                                     .folder = folder->second,
                                     .size = stamp.kind == Kind::file ? stamp.size : 0,
                                     .mark = stamp.mark(),
                                     .mode = static_cast<std::uint16_t>(stamp.mode),
                                     .kind = stamp.kind,
                                     .sparse = stamp.sparse});
}

void Inventory::sort() {
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::pair(key_of(entry), 0U - entry.bundle); });
  entries_.erase(std::ranges::unique(entries_, {}, key_of).begin(), entries_.end());
}

Entry* Inventory::find(std::string_view name) {
  const auto folder = folder_numbers_.find(parent_of(name));
  if (folder == folder_numbers_.end()) return nullptr;
  const std::pair key{folder->second, leaf_of(name)};
  const auto found = std::ranges::lower_bound(entries_, key, {}, key_of);
  return found != entries_.end() && key_of(*found) == key ? &*found : nullptr;
}

std::string Inventory::name_of(const Entry& entry) const { return below(*folders_[entry.folder], entry.leaf); }

Strings Inventory::names_of(const Parcel& parcel) const {
  Strings names;
  for (const auto* entry : parcel) names.push_back(name_of(*entry));
  return names;
}

Parcel Inventory::select(const std::function<bool(const Entry&)>& wanted) {
  Parcel selected;
  for (auto& entry : entries_) {
    if (wanted(entry)) selected.push_back(&entry);
  }
  return selected;
}

void Inventory::in_batches(const std::function<bool(const Entry&)>& wanted,
                           const std::function<void(const Parcel&)>& work) {
  Parcel batch;
  for (auto& entry : entries_) {
    if (wanted(entry)) batch.push_back(&entry);
    if (batch.size() == kBatchSize) work(std::exchange(batch, {}));
  }
  if (!batch.empty()) work(batch);
}

void in_batches(const Parcel& all, const std::function<void(const Parcel&)>& work) {
  for (const auto& batch : cut(all, INT64_MAX, kBatchSize)) work(batch);
}

std::int64_t bytes_of(const Parcel& parcel) {
  std::int64_t bytes = 0;
  for (const auto* entry : parcel) bytes += entry->size;
  return bytes;
}

std::vector<Parcel> cut(const Parcel& all, std::int64_t most_bytes, std::size_t most_files) {
  std::vector<Parcel> parcels;
  std::int64_t bytes = 0;
  for (auto* entry : all) {
    bytes += entry->size;
    if (parcels.empty() || bytes > most_bytes || parcels.back().size() == most_files) {
      parcels.emplace_back();
      bytes = entry->size;
    }
    parcels.back().push_back(entry);
  }
  return parcels;
}

std::vector<Parcel> balance(Parcel all, int workers) {
  // A smaller parcel is not worth starting an rsync. With a larger one, a kill would lose too much hashing.
  constexpr std::int64_t kLeastBytes = std::int64_t{1} << 20U;
  constexpr std::int64_t kMostBytes = std::int64_t{4} << 30U;
  const auto share = std::clamp(bytes_of(all) / (std::int64_t{2} * workers), kLeastBytes, kMostBytes);
  Parcel large;
  std::ranges::copy_if(all, std::back_inserter(large), [](const Entry* entry) { return is_large(*entry); });
  std::erase_if(all, [](const Entry* entry) { return is_large(*entry); });
  auto parcels = cut(large, share, kBatchSize);
  std::ranges::move(cut(all, share, kBatchSize), std::back_inserter(parcels));
  std::vector<std::pair<std::int64_t, std::size_t>> order;
  for (const auto& parcel : parcels) order.emplace_back(-bytes_of(parcel), order.size());
  std::ranges::sort(order);
  std::vector<Parcel> sorted;
  for (const auto& place : order) sorted.push_back(std::move(parcels[place.second]));
  return sorted;
}

}  // namespace stint::transfer
