#include "transfer/catalog.hpp"

#include "base/error.hpp"
#include "transfer/replaced.hpp"

namespace stint::transfer {

std::string tree_line(const std::string& name, Kind kind, unsigned mode, const Digest& digest) {
  return format_record({digest, {kind == Kind::link ? 1 : 0, mode}, name});
}

bool read_tree(Folder& archive, const std::function<void(const std::string&, const Stamp&, const Digest&)>& on_entry) {
  if (archive.look_at(kTreeName).kind == Kind::absent) return false;
  const auto on_record = [&](const Record& record) {
    const Stamp stamp{.kind = record.numbers[0] == 1 ? Kind::link : Kind::folder,
                      .mode = static_cast<unsigned>(record.numbers[1])};
    on_entry(record.name, stamp, record.digest);
  };
  const auto address = archive.address(kTreeName);
  if (!read_records(Fetched(archive, {kTreeName}).root() / kTreeName, address, kTreeFormat, 2, on_record))
    throw Failure("{} is damaged. Move it away: it lists only links and folders.", address);
  return true;
}

void require_archive(Folder& archive) {
  if (!archive.host_has_folder(archive.path()))
    throw UserError("there is no folder {}. Name an archive, and see that it is mounted.", archive.address());
  const auto stamps = archive.look({kManifestName, kTreeName});
  if (stamps[0].kind == Kind::absent && stamps[1].kind == Kind::absent) {
    throw Failure("{} has no {}, so nothing in it is proven. If an archive was cut short, run it again.",
                  archive.address(), kManifestName);
  }
}

Catalog::Catalog(Folder& archive, const std::function<bool(const std::string&)>& wanted, const Manifest& exact) {
  // These go first: after a kill, the manifest may still list a file that has been moved aside.
  std::vector<Move> moved;
  Strings files;
  if (!exact.empty()) {
    read_manifest(archive, kReplacedManifest, [&](const std::string& file, const Digest& digest) {
      for (const auto& name : former_names(file)) {
        const auto version = exact.find(name);
        if (version != exact.end() && version->second == to_hex(digest))
          moved.push_back({name, files.emplace_back(below(kReplacedFolder, file))});
      }
    });
  }
  const auto stamps = archive.look(files);
  for (std::size_t i = 0; i < moved.size(); ++i) {
    if (stamps[i].kind == Kind::file && replaced.emplace(moved[i].from, moved[i].to).second)
      inventory.add(moved[i].from, stamps[i]).digest = parse_digest(exact.at(moved[i].from)).value();
  }

  const auto add = [&](const std::string& name, const Stamp& stamp, const Digest& digest) -> Entry* {
    const auto version = exact.find(name);
    if (version == exact.end() ? !wanted(name) : version->second != to_hex(digest) || replaced.contains(name))
      return nullptr;
    auto& entry = inventory.add(name, stamp);
    entry.digest = digest;
    return &entry;
  };
  read_manifest(archive, kManifestName, [&](const std::string& name, const Digest& digest) {
    if (!note_bundle(bundles, name, digest)) add(name, {.kind = Kind::file}, digest);
  });
  read_tree(archive, [&](const std::string& name, const Stamp& stamp, const Digest& digest) {
    if (stamp.kind == Kind::folder) folders[name] = stamp.mode;
    add(name, stamp, digest);
  });
  damaged_indexes = read_indexes(archive, bundles, [&](std::uint32_t bundle, const Member& member) {
    if (auto* entry = add(member.name, {.kind = Kind::file, .mode = member.mode, .size = member.size}, member.digest)) {
      entry->bundle = bundle;
      entry->offset = member.offset;
    }
  });
  inventory.sort();
}

std::string Catalog::file_of(const Entry& entry) const {
  if (entry.bundle != 0) return bundles[entry.bundle - 1].tar();
  auto name = inventory.name_of(entry);
  const auto moved = replaced.find(name);
  return moved == replaced.end() ? name : moved->second;
}

}  // namespace stint::transfer
