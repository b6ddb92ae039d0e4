#include "transfer/restore.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "host/parallel.hpp"
#include "transfer/catalog.hpp"
#include "transfer/steps.hpp"
#include "transfer/store.hpp"

namespace stint::transfer {
namespace {

constexpr int kStreams = 4;
constexpr int kMostFetches = 3;

bool is_unfetched(const Entry& entry) { return entry.state == State::pending; }

class Restorer {
 public:
  Restorer(const RestoreRequest& request, Folder& archive, Folder& into, Catalog& catalog)
      : archive_(archive),
        into_(into),
        catalog_(catalog),
        inventory_(catalog.inventory),
        key_("restore-" + sha256_of_text(archive.address()).substr(0, 12)),
        stage_(into, key_, Stage::Times::fresh),
        meter_(request.on_progress) {}

  RestoreReport run() {
    into_.make_folder("", Folder::Privacy::usual);
    {
      const Lock lock(into_, key_);
      make_folders();
      survey();
      std::int64_t needed = 0;
      for (const auto& entry : inventory_.entries()) needed += is_unfetched(entry) && !entry.sparse ? entry.size : 0;
      check_space(into_, needed, stage_);
      stage_.open();
      for (int round = 0; round < kMostFetches; ++round) fetch_pending();
      into_.sync();
      stage_.clear();
    }
    into_.remove_if_empty({kOwnFolder});
    if (!displaced_.empty()) {
      report_.notices.push_back(
          fmt::format("{} differed, and went to {}", some_of(displaced_), into_.address(kReplacedFolder)));
    }
    return report_;
  }

 private:
  void make_folders() {
    NewFolders folders;
    for (auto& entry : inventory_.entries()) {
      const auto name = inventory_.name_of(entry);
      if (entry.kind == Kind::folder) entry.state = State::proven;
      for (std::string folder(entry.kind == Kind::folder ? name : parent_of(name));
           !folder.empty() && !folders.contains(folder); folder = std::string(parent_of(folder))) {
        const auto known = catalog_.folders.find(folder);
        folders[folder] = known == catalog_.folders.end() ? 0777 : known->second;
      }
    }
    for (const auto& folder : folders) {
      const auto kind = into_.look_at(folder.first).kind;
      if (kind != Kind::absent && kind != Kind::folder)
        throw UserError("{} is a folder in the archive, but not here. Move it away.", into_.address(folder.first));
    }
    into_.make_folders(folders);
  }

  [[nodiscard]] Strings files_of(const Parcel& parcel) const {
    Strings files;
    for (const auto* entry : parcel) files.push_back(catalog_.file_of(*entry));
    return files;
  }

  void survey() {
    inventory_.in_batches([](const Entry& entry) { return is_unfetched(entry) && entry.bundle == 0; },
                          [&](const Parcel& parcel) {
                            const auto stamps = archive_.look(files_of(parcel));
                            for (std::size_t i = 0; i < parcel.size(); ++i) {
                              if (parcel[i]->kind == Kind::file) parcel[i]->size = stamps[i].size;
                              parcel[i]->sparse = stamps[i].sparse;
                            }
                          });
    const auto all = inventory_.select(is_unfetched);
    meter_.begin("comparing", bytes_of(all));
    const auto parcels = balance(all, kStreams);
    host::in_parallel(parcels.size(), kStreams, [&](std::size_t i) { pass_over_present(parcels[i]); });
  }

  void pass_over_present(const Parcel& parcel) {
    const Share share(meter_, bytes_of(parcel));
    const auto names = inventory_.names_of(parcel);
    const auto stamps = into_.look(names);
    const auto digests = into_.hash(names, Reading::cached);
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < parcel.size(); ++i) {
      if (stamps[i].kind == Kind::folder)
        throw UserError("{} is a folder here, but not in the archive. Move it away.", into_.address(names[i]));
      if (stamps[i].kind != parcel[i]->kind || digests[i] != parcel[i]->digest) continue;
      parcel[i]->state = State::proven;
      if (parcel[i]->kind == Kind::file) ++report_.present;
    }
  }

  void fetch_pending() {
    auto all = inventory_.select(is_unfetched);
    if (all.empty()) return;
    meter_.begin("restoring", bytes_of(all));
    std::vector<Parcel> parcels;
    for (auto& group : by_bundle(all)) parcels.push_back(std::move(group.second));
    std::erase_if(all, [](const Entry* entry) { return entry->bundle != 0; });
    for (auto& parcel : balance(all, kStreams)) parcels.push_back(std::move(parcel));
    host::in_parallel(parcels.size(), kStreams, [&](std::size_t i) {
      const auto& parcel = parcels[i];
      if (parcel[0]->bundle != 0) return unpack(parcel);
      Share share(meter_, bytes_of(parcel));
      const auto files = files_of(parcel);
      stage_.send(archive_, files, parcel, 0, share);
      prove_and_place(parcel, files);
    });
  }

  void unpack(const Parcel& members) {
    BundleReader reader(archive_, catalog_.bundles[members[0]->bundle - 1], members.size());
    in_batches(members, [&](const Parcel& batch) {
      const auto names = inventory_.names_of(batch);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const host::Path path = into_.address(stage_.name_of(names[i]));
        std::filesystem::create_directories(path.parent_path());
        host::remove_file(path);
        host::Descriptor copy(path, O_WRONLY | O_CREAT | O_EXCL, (batch[i]->mode & 0777U) | S_IRUSR);
        reader.read(*batch[i], copy);
        copy.close();
        meter_.advance(batch[i]->size);
      }
      prove_and_place(batch, names);
    });
  }

  void prove_and_place(const Parcel& parcel, const Strings& staged) {
    const auto proofs = stage_.prove(staged);
    const auto names = inventory_.names_of(parcel);
    const auto present = into_.look(names);
    for (std::size_t i = 0; i < parcel.size(); ++i) {
      auto& entry = *parcel[i];
      if (!proofs[i].shows(entry.kind, entry.digest)) {
        stage_.reject({staged[i]}, {proofs[i]});
        continue;
      }
      if (present[i].kind != Kind::absent) {
        const std::scoped_lock lock(mutex_);
        host::move_aside(into_.address(names[i]), into_.address(below(kReplacedFolder, names[i])));
        displaced_.push_back(names[i]);
      }
      if (!stage_.place({{staged[i], names[i]}}, {proofs[i]})[0]) continue;
      entry.state = State::proven;
      const std::scoped_lock lock(mutex_);
      report_.files += entry.kind == Kind::file ? 1 : 0;
      report_.bytes += entry.size;
    }
  }

  Folder& archive_;
  Folder& into_;
  Catalog& catalog_;
  Inventory& inventory_;
  std::string key_;
  Stage stage_;
  Meter meter_;
  std::mutex mutex_;
  Strings displaced_;
  RestoreReport report_;
};

}  // namespace

RestoreReport restore(const RestoreRequest& request) {
  if (!parse_location(request.into).host.empty())
    throw UserError("{} is on another host, and stint restores only to this one. Run it there.", request.into);
  const auto archive = open_archive(request.archive, request.ssh_config, request.via);
  const auto into = open_folder(request.into);

  if (lies_inside(*into, *archive))
    throw UserError("{} lies inside the archive. Restore to another folder.", into->address());

  Patterns patterns(request.patterns);
  const bool wants_all = request.patterns.empty() && request.exact.empty();
  Catalog catalog(
      *archive, [&](const std::string& name) { return wants_all || patterns.match(name); }, request.exact);
  const auto unmatched = patterns.unmatched();
  if (!unmatched.empty() && catalog.damaged_indexes.empty())
    throw UserError("nothing in {} matches {}. Its {} lists what it has.",
                    (request.via.empty() ? archive->address() : request.archive), some_of(unmatched), kManifestName);
  auto report = Restorer(request, *archive, *into, catalog).run();

  Strings faults;
  Strings absent;
  for (const auto& version : request.exact) {
    if (catalog.inventory.find(version.first) == nullptr) absent.push_back(version.first);
  }
  if (!absent.empty())
    faults.push_back(fmt::format("it does not list {} with the hash that is wanted", some_of(absent)));
  if (const auto damaged = catalog.inventory.names_of(catalog.inventory.select(is_unfetched)); !damaged.empty())
    faults.push_back(fmt::format("its copy of {} is missing or damaged", some_of(damaged)));
  // Such an index may hide a newer version, but not that with a given hash.
  if (!catalog.damaged_indexes.empty() && (wants_all || !request.patterns.empty() || !absent.empty()))
    faults.push_back(fmt::format("{} is damaged; tar can still unpack the bundle", some_of(catalog.damaged_indexes)));
  if (!faults.empty()) {
    if (auto* store = dynamic_cast<Store*>(archive.get()); store != nullptr && !store->last_error().empty())
      faults.push_back(store->last_error());
    throw Failure("not everything was restored from {}: {}. `stint verify` names all that is damaged.",
                  (request.via.empty() ? archive->address() : request.archive), join(faults, "; "));
  }
  return report;
}

}  // namespace stint::transfer
