#include "host/parallel.hpp"
#include "transfer/catalog.hpp"
#include "transfer/store.hpp"
#include "transfer/verify.hpp"

namespace stint::transfer {
namespace {

using Faults = std::map<std::string, Fault>;

void check_sizes(Folder& archive, Catalog& catalog, const std::map<std::string, Version>& versions, Faults& faults) {
  catalog.inventory.in_batches(
      [](const Entry&) { return true; },
      [&](const Parcel& parcel) {
        Strings files;
        for (const auto* entry : parcel) files.push_back(catalog.file_of(*entry));
        const auto stamps = archive.look(files);
        for (std::size_t i = 0; i < parcel.size(); ++i) {
          auto& entry = *parcel[i];
          const auto name = catalog.inventory.name_of(entry);
          entry.size = versions.at(name).size;
          if (stamps[i].kind != Kind::file) {
            faults[name] = Fault::missing;
          } else if (entry.bundle != 0 ? stamps[i].size < entry.offset + entry.size : stamps[i].size != entry.size) {
            faults[name] = Fault::changed;
          }
        }
      });
}

void check_bytes(Folder& archive, Catalog& catalog, Faults& faults) {
  const int streams = archive.is_local() ? std::clamp(host::usable_cores(), 4, 16) : 4;
  auto all =
      catalog.inventory.select([&](const Entry& entry) { return !faults.contains(catalog.inventory.name_of(entry)); });
  std::vector<Parcel> parcels;
  for (auto& group : by_bundle(all)) parcels.push_back(std::move(group.second));
  std::erase_if(all, [](const Entry* entry) { return entry->bundle != 0; });
  for (auto& parcel : balance(all, streams)) parcels.push_back(std::move(parcel));
  std::mutex mutex;
  host::in_parallel(parcels.size(), streams, [&](std::size_t number) {
    const auto& parcel = parcels[number];
    std::vector<std::optional<Digest>> digests;
    if (parcel[0]->bundle != 0) {
      BundleReader reader(archive, catalog.bundles[parcel[0]->bundle - 1], parcel.size());
      const bool is_missing = reader.is_missing();
      for (const auto* entry : parcel)
        digests.push_back(is_missing ? std::nullopt : std::optional(reader.read(*entry)));
    } else {
      Strings files;
      for (const auto* entry : parcel) files.push_back(catalog.file_of(*entry));
      digests = archive.hash(files, Reading::from_disk);
    }
    const std::scoped_lock lock(mutex);
    for (std::size_t i = 0; i < parcel.size(); ++i) {
      if (digests[i] != parcel[i]->digest)
        faults[catalog.inventory.name_of(*parcel[i])] = digests[i] ? Fault::changed : Fault::unreadable;
    }
  });
}

}  // namespace

Faults verify_versions(const VerifyRequest& request, const std::map<std::string, Version>& versions, bool is_quick) {
  const auto archive = open_archive(request.archive, request.ssh_config, request.via);
  Manifest exact;
  for (const auto& [name, version] : versions) exact[name] = version.sha256;
  Catalog catalog(
      *archive, [](const std::string&) { return false; }, exact);
  Faults faults;
  if (request.via.empty()) check_sizes(*archive, catalog, versions, faults);
  if (!is_quick) check_bytes(*archive, catalog, faults);
  Catalog newest(*archive, [&](const std::string& name) { return versions.contains(name); });
  for (const auto& [name, version] : versions) {
    const auto* last = newest.inventory.find(name);
    if (catalog.inventory.find(name) == nullptr) {
      faults[name] = last != nullptr ? Fault::changed : Fault::missing;
    } else if (version.is_last && last != nullptr && to_hex(last->digest) != version.sha256) {
      faults.try_emplace(name, Fault::extra);
    }
  }
  return faults;
}

}  // namespace stint::transfer
