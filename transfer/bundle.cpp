#include "transfer/bundle.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "transfer/local_folder.hpp"
#include "transfer/ssh.hpp"

namespace stint::transfer {

Bundle name_bundle(const std::string& key, const Digest& digest) {
  return {.stem = below(kBundleFolder, key + '-' + to_hex(digest)), .digest = digest};
}

std::optional<Bundle> bundle_named(const std::string& name) {
  constexpr std::string_view kEnding = ".tar";
  if (parent_of(name) != kBundleFolder || !name.ends_with(kEnding)) return std::nullopt;
  const auto stem = name.substr(0, name.size() - kEnding.size());
  const auto digest = parse_digest(stem.substr(stem.rfind('-') + 1));
  if (!digest) return std::nullopt;
  return Bundle{.stem = stem, .digest = *digest};
}

bool note_bundle(Bundles& bundles, const std::string& name, const Digest& digest) {
  if (parent_of(name) != kBundleFolder) return false;
  if (auto bundle = bundle_named(name)) {
    bundle->is_listed = true;
    bundles.push_back(*bundle);
  } else if (!bundles.empty() && bundles.back().index() == name) {
    bundles.back().index_digest = digest;
  }
  return true;
}

std::string index_line(const Member& member) {
  return format_record({member.digest, {member.offset, member.size, member.mode}, member.name});
}

Strings read_indexes(Folder& archive, Bundles& bundles,
                     const std::function<void(std::uint32_t, const Member&)>& on_member) {
  constexpr std::size_t kFetchedAtOnce = 100;
  Strings damaged;
  for (auto number = static_cast<std::uint32_t>(bundles.size()); number > 0;) {
    Strings names;
    for (auto i = number; i > 0 && names.size() < kFetchedAtOnce; --i) names.push_back(bundles[i - 1].index());
    const Fetched copies(archive, names);
    const auto digests = LocalFolder(copies.root()).hash(names, Reading::cached);
    for (std::size_t i = 0; i < names.size(); ++i, --number) {
      auto& expected = bundles[number - 1].index_digest;
      if (!expected) expected = digests[i];
      const auto on_record = [&](const Record& record) {
        const auto& numbers = record.numbers;
        if (numbers[0] < 0 || numbers[1] < 0) return;
        on_member(number, {record.name, record.digest, numbers[0], numbers[1], static_cast<unsigned>(numbers[2])});
      };
      if (!digests[i] || digests[i] != expected ||
          !read_records(copies.root() / names[i], archive.address(names[i]), kIndexFormat, 3, on_record)) {
        damaged.push_back(names[i]);
      }
    }
  }
  return damaged;
}

std::map<std::uint32_t, Parcel> by_bundle(const Parcel& entries) {
  std::map<std::uint32_t, Parcel> groups;
  for (auto* entry : entries) {
    if (entry->bundle != 0) groups[entry->bundle].push_back(entry);
  }
  return groups;
}

BundleReader::BundleReader(Folder& archive, const Bundle& bundle, std::size_t members_wanted)
    : archive_(archive), name_(bundle.tar()) {
  constexpr std::size_t kMostReadRemotely = 50;
  if (archive.access() == Folder::Access::shell && members_wanted <= kMostReadRemotely) return;
  file_ = Descent(fetched_.emplace(archive, Strings{name_}).root()).open_file(name_);
  ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
}

std::string BundleReader::read_piece(std::int64_t offset, std::int64_t size) {
  if (!fetched_) {
    return archive_.ssh()->run(
        fmt::format("tail -c +{} -- {} | head -c {}", offset + 1, shell_quote(below(archive_.path(), name_)), size),
        "read a bundle");
  }
  std::string piece(size, '\0');
  piece.resize(std::max<ssize_t>(0, ::pread(file_.get(), piece.data(), piece.size(), offset)));
  return piece;
}

Digest BundleReader::read(const Entry& entry, const host::Descriptor& copy) {
  const std::int64_t most = std::int64_t{1} << (fetched_ ? 18U : 23U);
  Hasher hasher;
  for (std::int64_t done = 0; done < entry.size;) {
    const auto piece = read_piece(entry.offset + done, std::min(most, entry.size - done));
    if (piece.empty()) break;
    hasher.add(piece);
    if (copy.get() >= 0) copy.write(piece);
    done += std::ssize(piece);
  }
  return hasher.finish();
}

}  // namespace stint::transfer
