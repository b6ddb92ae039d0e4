#include "transfer/archive.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ranges>

#include "host/descriptor.hpp"
#include "support/error.hpp"
#include "support/paths.hpp"
#include "transfer/listing.hpp"
#include "transfer/manifest.hpp"
#include "transfer/rsync.hpp"
#include "transfer/sha256.hpp"

namespace stint::transfer {
namespace {

namespace fs = std::filesystem;
using Kind = Identity::Kind;

// Fills in the proof of each file and link, as found below `folder`.
void take_proofs(const host::Path& folder, std::vector<Entry>& entries, Reading reading) {
  std::vector<host::Path> files;
  for (const auto& entry : entries) {
    if (entry.identity.kind == Kind::file) files.push_back(folder / entry.name);
  }
  auto hashes = sha256_of_files(files, reading);
  auto hash = hashes.begin();
  for (auto& entry : entries) {
    if (entry.identity.kind == Kind::file) entry.proof = std::move(*hash++);
    if (entry.identity.kind == Kind::link) entry.proof = fs::read_symlink(folder / entry.name);
  }
}

class Archiver {
 public:
  explicit Archiver(const ArchiveRequest& request)
      : request_(request), from_(real_path(request.from)), to_(real_path(request.to)) {}

  ArchiveReport run() {
    check_folders();
    list_source();
    copy_until_proven();
    write_manifest();
    if (request_.purge) purge();
    return report_;
  }

 private:
  void check_folders() const {
    if (!fs::is_directory(from_)) throw UserError("there is no folder {} to archive. Correct FROM.", from_.string());
    // By identity, since a bind mount gives a folder a second name.
    const auto lies_in = [](host::Path inner, const host::Path& outer) {
      std::error_code absent;
      for (; !fs::equivalent(inner, outer, absent); inner = inner.parent_path()) {
        if (inner == inner.root_path()) return false;
      }
      return true;
    };
    if (lies_in(to_, from_) || lies_in(from_, to_)) {
      throw UserError("one of {} and {} lies inside the other. Choose folders that are apart.", from_.string(),
                      to_.string());
    }
  }

  void list_source() {
    entries_ = list_tree(from_, request_.exclude);
    std::erase_if(entries_, [&](const Entry& entry) {
      if (entry.name == kManifestName) {
        throw UserError("{} would replace the archive's manifest. Rename it, or list it in EXCLUDE.",
                        (from_ / entry.name).string());
      }
      if (entry.identity.kind == Kind::other)
        report_.notices.push_back(entry.name + " is neither a file nor a link, and was left alone");
      return entry.identity.kind == Kind::other || entry.identity.kind == Kind::absent;
    });
    // After a whole purge, a second run finds the source empty.
    if (entries_.empty() && !fs::exists(to_ / kManifestName)) {
      throw UserError("{} holds nothing to archive. Correct FROM or EXCLUDE.", from_.string());
    }
    take_proofs(from_, entries_, Reading::cached);
  }

  // Those of `wanted` that have no proven copy. Whatever stands in their place is moved aside.
  std::vector<Entry> unproven(const std::vector<Entry>& wanted) {
    std::vector<Entry> copies;
    for (const auto& entry : wanted) {
      const auto copy = identity_of(to_ / entry.name);
      if (entry.identity.kind == Kind::folder && copy.kind == Kind::link) {
        throw UserError("{} is a link, so copies below it would lie outside the archive. Remove it.",
                        (to_ / entry.name).string());
      }
      if (copy.device == entry.identity.device && copy.inode == entry.identity.inode) {
        throw UserError("{} is the same file as its source, not a copy. Remove that link or mount.",
                        (to_ / entry.name).string());
      }
      copies.push_back({entry.name, copy});
    }
    take_proofs(to_, copies, Reading::from_disk);
    std::vector<Entry> missing;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (copies[i].identity.kind == wanted[i].identity.kind && copies[i].proof == wanted[i].proof) continue;
      missing.push_back(wanted[i]);
      if (copies[i].identity.kind == Kind::absent) continue;
      const auto aside = host::move_aside(to_ / wanted[i].name, to_ / ".stint-replaced" / wanted[i].name);
      report_.notices.push_back(
          fmt::format("the archive's {} differed, and was moved to {}", wanted[i].name, aside.string()));
    }
    return missing;
  }

  void copy_until_proven() {
    constexpr int kMostRounds = 3;
    host::make_folder(to_);
    auto missing = unproven(entries_);
    for (int round = 0; !missing.empty(); ++round) {
      Strings names;
      for (const auto& entry : missing) names.push_back(entry.name);
      if (round > 0) check_unchanged(missing);
      if (round == kMostRounds) {
        throw Failure("the copy of {} is still wrong after {} tries, and nothing was purged. Check the storage at {}.",
                      names[0], kMostRounds, to_.string());
      }
      rsync(from_, to_, names, request_.bandwidth);
      missing = unproven(missing);
    }
    // Reading back synced each file, but not the folders that name them.
    if (::syncfs(host::Descriptor(to_, O_RDONLY).get()) != 0) host::throw_errno("sync", to_);
  }

  // A new link or mode changes a file's identity too, so its content has the last word.
  void check_unchanged(std::span<const Entry> entries) const {
    for (const auto& entry : entries) {
      std::vector<Entry> current{{entry.name, identity_of(from_ / entry.name)}};
      if (current[0].identity == entry.identity) continue;
      take_proofs(from_, current, Reading::cached);
      if (current[0].identity.kind == entry.identity.kind && current[0].proof == entry.proof) continue;
      throw Failure("{} changed while it was archived, and stays where it is. Archive it once its writer has ended.",
                    (from_ / entry.name).string());
    }
  }

  void write_manifest() {
    Manifest manifest;
    for (const auto& entry : entries_) {
      if (entry.identity.kind != Kind::file) continue;
      manifest[entry.name] = entry.proof;
      ++report_.files;
      report_.bytes += entry.identity.size;
    }
    merge_into_manifest(to_, manifest);
  }

  void purge() {
    check_unchanged(entries_);
    for (const auto& entry : std::views::reverse(entries_)) {
      const auto path = from_ / entry.name;
      if (fs::weakly_canonical(path.parent_path()) != path.parent_path()) {
        throw Failure("{} has become a link, and the purge stops there.", path.parent_path().string());
      }
      if (entry.identity.kind == Kind::folder) {
        ::rmdir(path.c_str());  // It stays if it holds anything that was not listed.
        continue;
      }
      check_unchanged({&entry, 1});
      host::remove_file(path);
      if (entry.identity.kind == Kind::file) ++report_.purged;
    }
  }

  const ArchiveRequest& request_;
  host::Path from_;
  host::Path to_;
  std::vector<Entry> entries_;
  ArchiveReport report_;
};

}  // namespace

ArchiveReport archive(const ArchiveRequest& request) { return Archiver(request).run(); }

}  // namespace stint::transfer
