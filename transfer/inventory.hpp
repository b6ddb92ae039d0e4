#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <span>

#include "transfer/folder.hpp"

namespace stint::transfer {

// A file, link or folder, in 88 bytes and the last part of its name.
struct Entry {
  enum class State : std::uint8_t {
    pending,
    journaled,  // An earlier run proved a copy that had `copy_mark`.
    doubtful,   // The archive has something of this name, which must be compared.
    proven,     // The copy with `copy_mark` and the source with `mark` both have `digest`.
    differs,    // The source is not what its seal says, or has changed or vanished.
    unreadable,
  };

  const char* leaf = nullptr;
  std::uint32_t folder = 0;
  std::uint32_t bundle = 0;  // The bundle that holds the copy, counted from 1.
  std::int64_t size = 0;
  std::uint64_t mark = 0;
  std::uint64_t copy_mark = 0;
  std::int64_t offset = 0;  // In its bundle.
  Digest digest{};
  std::uint16_t mode = 0;
  Kind kind = Kind::absent;
  State state = State::pending;
  bool sparse = false;
  bool loose = false;  // The archive has or lists a file of this name, outside any bundle.
  bool to_purge = false;
};

// Worth resuming after a kill.
inline bool is_large(const Entry& entry) { return entry.size >= std::int64_t{1} << 20U; }

using State = Entry::State;

// Entries that are handled together.
using Parcel = std::vector<Entry*>;

class Inventory {
 public:
  // Once all are added, call `sort`. If parents were added first, they stay first.
  Entry& add(const std::string& name, const Stamp& stamp);
  // Of several entries with one name it keeps the one in no bundle, or else that in the last.
  void sort();

  [[nodiscard]] std::deque<Entry>& entries() { return entries_; }
  [[nodiscard]] Entry* find(std::string_view name);
  [[nodiscard]] std::string name_of(const Entry& entry) const;
  [[nodiscard]] Strings names_of(const Parcel& parcel) const;
  [[nodiscard]] Parcel select(const std::function<bool(const Entry&)>& wanted);
  void in_batches(const std::function<bool(const Entry&)>& wanted, const std::function<void(const Parcel&)>& work);

 private:
  std::deque<Entry> entries_;
  std::pmr::monotonic_buffer_resource leaves_;
  std::map<std::string, std::uint32_t, std::less<>> folder_numbers_;
  std::vector<const std::string*> folders_;
};

void in_batches(const Parcel& all, const std::function<void(const Parcel&)>& work);
std::int64_t bytes_of(const Parcel& parcel);
// Cuts a list, in order, wherever a parcel would pass one of the limits.
std::vector<Parcel> cut(const Parcel& all, std::int64_t most_bytes, std::size_t most_files);
// Parcels that keep so many workers equally busy if each takes the next: the largest come first.
// Large files and small ones travel apart.
std::vector<Parcel> balance(Parcel all, int workers);

}  // namespace stint::transfer
