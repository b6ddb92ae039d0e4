#pragma once

#include <deque>

#include "transfer/inventory.hpp"
#include "transfer/lines.hpp"
#include "transfer/tar.hpp"

// A bundle is a tar file and its index, both listed in the manifest. Of several versions of a file, the one outside any
// bundle is the newest, and then that in the bundle which the manifest lists last.
namespace stint::transfer {

struct Bundle {
  std::string stem;  // stint-bundles/KEY-HASH, with the key of its source and the hash of the tar file.
  Digest digest{};
  std::optional<Digest> index_digest;
  bool is_listed = false;
  std::uint64_t mark = 0;  // Of the tar file.
  bool is_proven = false;

  [[nodiscard]] std::string tar() const { return stem + ".tar"; }
  [[nodiscard]] std::string index() const { return stem + ".index"; }
};
// Oldest first. An Entry's `bundle` counts from 1.
using Bundles = std::deque<Bundle>;

Bundle name_bundle(const std::string& key, const Digest& digest);
// Nothing unless it is the name of a bundle's tar file.
std::optional<Bundle> bundle_named(const std::string& name);
// Takes a line of the manifest, and returns whether it is about a bundle. A tar file's line comes before its index's.
bool note_bundle(Bundles& bundles, const std::string& name, const Digest& digest);

inline constexpr Format kIndexFormat{"bundle-index", 1};
std::string index_line(const Member& member);
// Newest first, with the number of each member's bundle. Returns the indexes that are missing or damaged.
Strings read_indexes(Folder& archive, Bundles& bundles,
                     const std::function<void(std::uint32_t, const Member&)>& on_member);

// The entries that are in a bundle, by its number.
std::map<std::uint32_t, Parcel> by_bundle(const Parcel& entries);

// Reads some members. It fetches the whole tar file only where that is faster, or there is no shell.
class BundleReader {
 public:
  BundleReader(Folder& archive, const Bundle& bundle, std::size_t members_wanted);
  // The hash of what the bundle holds in the entry's place, which also goes to `copy` if that is open.
  Digest read(const Entry& entry, const host::Descriptor& copy = host::Descriptor());

  [[nodiscard]] bool is_missing() const {
    return fetched_ ? file_.get() < 0 : archive_.look_at(name_).kind != Kind::file;
  }

 private:
  std::string read_piece(std::int64_t offset, std::int64_t size);

  Folder& archive_;
  std::string name_;
  std::optional<Fetched> fetched_;
  host::Descriptor file_;
};

}  // namespace stint::transfer
