#include "transfer/verify.hpp"

#include <algorithm>
#include <set>

#include "host/parallel.hpp"
#include "transfer/catalog.hpp"
#include "transfer/stage.hpp"
#include "transfer/store.hpp"

namespace stint::transfer {
namespace {

class Auditor {
 public:
  Auditor(const VerifyRequest& request, Folder& archive)
      : request_(request),
        archive_(archive),
        patterns_(request.patterns),
        streams_(archive.is_local() ? std::clamp(host::usable_cores(), 4, 16) : 4),
        meter_(request.on_progress) {}

  VerifyReport run() {
    auto* store = dynamic_cast<Store*>(&archive_);
    store != nullptr ? check_store(*store) : check_files();
    if (!is_whole() || !damaged_.empty()) check_members();
    for (const auto& pattern : patterns_.unmatched()) found(Fault::missing, pattern);
    return report_;
  }

 private:
  [[nodiscard]] bool is_whole() const { return request_.patterns.empty(); }

  void found(std::optional<Fault> fault, const std::string& name, const Entry* entry = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (fault) {
      ++report_.faults;
      if (bundle_named(name)) damaged_.insert(name);
      if (request_.on_fault) request_.on_fault(*fault, name);
    } else if (entry->kind == Kind::file) {
      ++report_.files;
      report_.bytes += entry->size;
    }
  }

  void read_lists(Inventory& listed) {
    const auto add = [&](const std::string& name, const Stamp& stamp, const Digest& digest) {
      if (is_whole() || patterns_.match(name)) listed.add(name, stamp).digest = digest;
    };
    const auto add_file = [&](const std::string& name, const Digest& digest) {
      add(name, {.kind = Kind::file}, digest);
    };
    read_manifest(archive_, kManifestName, add_file);
    read_tree(archive_, add);
    if (is_whole()) {
      read_manifest(archive_, kReplacedManifest, [&](const std::string& name, const Digest& digest) {
        add_file(below(kReplacedFolder, name), digest);
      });
    }
    listed.sort();
  }

  void look_at(Inventory& listed, const Parcel& parcel) {
    const auto names = listed.names_of(parcel);
    const auto stamps = archive_.look(names);
    for (std::size_t i = 0; i < parcel.size(); ++i) {
      if (stamps[i].kind != parcel[i]->kind) {
        found(stamps[i].kind == Kind::absent ? Fault::missing : Fault::changed, names[i]);
      } else if (stamps[i].kind != Kind::folder) {
        parcel[i]->state = State::doubtful;
        parcel[i]->size = stamps[i].size;
      }
    }
  }

  void check_store(Store& store) {
    if (!is_whole()) return;
    if (!store.stored_digest(kManifestName)) found(Fault::missing, kManifestName);
    Inventory listed;
    read_lists(listed);
    meter_.begin("verifying");
    auto& entries = listed.entries();
    host::in_parallel(entries.size(), 2, [&](std::size_t i) {
      const auto name = listed.name_of(entries[i]);
      const auto digest = store.stored_digest(name);
      found(digest == entries[i].digest ? std::nullopt : std::optional(digest ? Fault::changed : Fault::missing), name,
            &entries[i]);
    });
  }

  void check_files() {
    meter_.begin("listing");
    Inventory listed;
    read_lists(listed);
    listed.in_batches([](const Entry&) { return true; }, [&](const Parcel& parcel) { look_at(listed, parcel); });
    if (is_whole()) {
      walk(archive_, "", [&](const std::string& name, const Stamp& stamp) {
        if (is_own(name) || name == kManifestName) return false;
        if (stamp.kind != Kind::folder && listed.find(name) == nullptr) found(Fault::extra, name);
        return true;
      });
    }

    const auto all = listed.select([](const Entry& entry) { return entry.state == State::doubtful; });
    meter_.begin("verifying", bytes_of(all));
    const auto parcels = balance(all, streams_);
    host::in_parallel(parcels.size(), streams_, [&](std::size_t number) {
      const auto& parcel = parcels[number];
      const Share share(meter_, bytes_of(parcel));
      const auto names = listed.names_of(parcel);
      const auto digests = archive_.hash(names, Reading::from_disk);
      for (std::size_t i = 0; i < parcel.size(); ++i) {
        const auto fault = digests[i] ? Fault::changed : Fault::unreadable;
        found(digests[i] == parcel[i]->digest ? std::nullopt : std::optional(fault), names[i], parcel[i]);
      }
    });
  }

  // Those that were asked for, or else those of damaged bundles, so that the files which suffered are named.
  void check_members() {
    Catalog catalog(archive_, [&](const std::string& name) { return is_whole() || patterns_.match(name); });
    for (const auto& index : is_whole() ? Strings() : catalog.damaged_indexes) found(Fault::changed, index);
    auto& inventory = catalog.inventory;
    const auto damaged = damaged_;
    const auto all = inventory.select([&](const Entry& entry) {
      return entry.bundle != 0 && (!is_whole() || damaged.contains(catalog.file_of(entry)));
    });
    meter_.begin("verifying bundles", bytes_of(all));
    for (const auto& [number, members] : by_bundle(all)) {
      const auto& bundle = catalog.bundles[number - 1];
      BundleReader reader(archive_, bundle, members.size());
      const auto fault = reader.is_missing() ? Fault::missing : Fault::changed;
      for (const auto* entry : members) {
        const bool is_right = fault != Fault::missing && reader.read(*entry) == entry->digest;
        found(is_right ? std::nullopt : std::optional(fault), inventory.name_of(*entry), entry);
        meter_.advance(entry->size);
      }
    }
  }

  const VerifyRequest& request_;
  Folder& archive_;
  Patterns patterns_;
  int streams_;
  Meter meter_;
  std::mutex mutex_;
  std::set<std::string> damaged_;  // Tar files.
  VerifyReport report_;
};

}  // namespace

VerifyReport verify(const VerifyRequest& request) {
  const auto archive = open_archive(request.archive, request.ssh_config, request.via);
  return Auditor(request, *archive).run();
}

}  // namespace stint::transfer
