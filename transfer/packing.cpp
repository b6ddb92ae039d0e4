// Gives small files proven copies inside bundles.
#include <algorithm>

#include "host/parallel.hpp"
#include "transfer/local_folder.hpp"
#include "transfer/replaced.hpp"
#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

namespace fs = std::filesystem;

std::string proof_of(const Shipment& shipment, const Bundle& bundle) {
  return below(proofs_of(shipment), to_hex(bundle.digest));
}

void compare_bundle(Shipment& shipment, Bundle& bundle, const Parcel& members) {
  const Share share(shipment.meter, bytes_of(members));
  Parcel same;
  in_batches(members, [&](const Parcel& batch) {
    std::vector<Digest> packed;
    for (const auto* entry : batch) packed.push_back(entry->digest);
    shipment.accept_sources(batch, shipment.source->hash(shipment.inventory.names_of(batch), Reading::cached));
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!is_faulty(*batch[i]) && batch[i]->digest == packed[i]) same.push_back(batch[i]);
    }
  });
  if (auto* store = shipment.store) {
    // A recall from tape is slow, so a stored bundle is read back only for a purge, and not again after a kill.
    bundle.is_proven =
        !same.empty() && (!shipment.request.purge || store->look_at(proof_of(shipment, bundle)).kind == Kind::file ||
                          store->stored_digest(bundle.tar()) == bundle.digest);
  } else if (!bundle.is_proven && bundle.index_digest && (!same.empty() || !bundle.is_listed)) {
    const auto proof = read_back(*shipment.target, {bundle.tar()})[0];
    bundle.is_proven = proof.shows(Kind::file, bundle.digest);
    bundle.mark = proof.stamp.mark();
  }
  for (auto* entry : bundle.is_proven ? same : Parcel()) {
    entry->state = State::proven;
    entry->copy_mark = bundle.mark;
  }
  for (auto* entry : members) {
    if (entry->state != State::doubtful) continue;
    entry->state = State::pending;
    entry->bundle = 0;
  }
  shipment.journal.add(members);
}

std::vector<Parcel> cut_into_bundles(const Shipment& shipment, const Parcel& all) {
  std::vector<Parcel> parcels;
  const auto most = shipment.request.bundle_bytes > 0 ? shipment.request.bundle_bytes : std::int64_t{2} << 30U;
  std::int64_t room = 0;
  for (auto* entry : all) {
    const auto bytes = TarWriter::bytes_for(shipment.inventory.name_of(*entry), entry->size);
    if (bytes > room) {
      parcels.emplace_back();
      room = most - TarWriter::kEndBytes;
    }
    parcels.back().push_back(entry);
    room -= bytes;
  }
  return parcels;
}

// Makes one bundle.
class Packer {
 public:
  Packer(Shipment& shipment, Parcel members, std::int64_t bandwidth)
      : shipment_(shipment),
        target_(*shipment.target),
        members_(std::move(members)),
        bandwidth_(bandwidth),
        share_(shipment.meter, bytes_of(members_)) {}

  void run() {
    // The tar file is written in the archive itself unless rsync must carry it there, or slow it down.
    const bool is_direct =
        shipment_.store == nullptr && target_.is_local() && (bandwidth_ == 0 || !shipment_.source->is_local());
    std::optional<host::TemporaryFolder> spool;
    const host::Path draft =
        (is_direct ? host::Path(target_.address(shipment_.stage.make_temporary_folder())) : spool.emplace().path()) /
        "tar";
    while (!write(draft, is_direct)) {
      if (members_.empty()) return;
    }

    // With the index stored first, a tar file under its name always has one.
    bundle_.index_digest = index_->store_proven(target_, bundle_.index());
    std::string errors;
    if (shipment_.store != nullptr) {
      // Some sites' commands keep a file's own name.
      const auto file = draft.parent_path() / leaf_of(bundle_.tar());
      fs::rename(draft, file);
      shipment_.store->add(bundle_, file);
      host::write_file(target_.address(proof_of(shipment_, bundle_)), "");
      bundle_.is_proven = true;
      bundle_.mark = Stamp{}.mark();
    } else if (!is_there_already()) {
      const auto file =
          spool ? spool->path() / bundle_.tar() : host::Path(target_.address(shipment_.stage.name_of(bundle_.tar())));
      fs::create_directories(file.parent_path());
      fs::rename(draft, file);
      if (spool) {
        LocalFolder from(spool->path());
        Entry tar{.size = static_cast<std::int64_t>(fs::file_size(file))};
        errors = shipment_.stage.send(from, {bundle_.tar()}, {&tar}, bandwidth_, share_);
      }
      prove_and_place();
    }
    fs::remove(draft);
    if (bundle_.is_proven) record();
    shipment_.note_sent(members_, errors);
  }

 private:
  // If a member could not be packed as it is, it drops that one and returns false.
  bool write(const host::Path& path, bool counts_as_progress) {
    TarWriter tar(path);
    index_.emplace().add(kIndexFormat.first_line());
    Parcel packed;
    in_batches(members_, [&](const Parcel& batch) {
      const auto names = shipment_.inventory.names_of(batch);
      const Fetched files(*shipment_.source, names, bandwidth_);
      Descent descent(files.root());
      std::vector<std::optional<Digest>> digests;
      for (const auto& name : names) {
        const auto member = tar.add(name, descent.open_file(name));
        digests.push_back(member ? std::optional(member->digest) : std::nullopt);
        if (member) index_->add(index_line(*member));
        if (counts_as_progress) share_.reach(tar.size());
      }
      const bool is_local = shipment_.source->is_local();
      shipment_.accept_sources(batch, is_local ? digests : shipment_.source->hash(names, Reading::cached));
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (!is_faulty(*batch[i]) && digests[i] == batch[i]->digest) packed.push_back(batch[i]);
      }
    });
    bundle_ = name_bundle(shipment_.key, tar.finish());
    const auto wanted = std::exchange(members_, packed).size();
    return members_.size() == wanted;
  }

  // Its name tells its content, so anything else of that name is damaged.
  bool is_there_already() {
    if (target_.look_at(bundle_.tar()).kind == Kind::absent) return false;
    const auto proof = read_back(target_, {bundle_.tar()})[0];
    bundle_.is_proven = proof.shows(Kind::file, bundle_.digest);
    bundle_.mark = proof.stamp.mark();
    if (!bundle_.is_proven) shipment_.note_replaced(set_aside(target_, {{bundle_.tar(), proof.stamp, proof.digest}}));
    return bundle_.is_proven;
  }

  void prove_and_place() {
    const auto name = bundle_.tar();
    const auto proofs = shipment_.stage.prove({name});
    if (!proofs[0].shows(Kind::file, bundle_.digest)) return shipment_.stage.reject({name}, proofs);
    const auto mark = shipment_.stage.place({{name, name}}, proofs)[0];
    bundle_.is_proven = mark.has_value();
    bundle_.mark = mark.value_or(0);
  }

  void record() {
    std::unique_lock lock(shipment_.mutex);
    shipment_.bundles.push_back(bundle_);
    const auto number = static_cast<std::uint32_t>(shipment_.bundles.size());
    lock.unlock();
    for (auto* entry : members_) {
      entry->state = State::proven;
      entry->bundle = number;
      entry->copy_mark = bundle_.mark;
    }
    shipment_.journal.add(members_);
  }

  Shipment& shipment_;
  Folder& target_;
  Parcel members_;
  std::int64_t bandwidth_;
  Share share_;
  Bundle bundle_;
  std::optional<Draft> index_;
};

}  // namespace

void compare_bundles(Shipment& shipment) {
  const auto all =
      shipment.inventory.select([](const Entry& entry) { return entry.state == State::doubtful && entry.bundle != 0; });
  auto groups = by_bundle(all);
  for (std::uint32_t i = 0; i < shipment.bundles.size(); ++i) {
    if (!shipment.bundles[i].is_listed && !shipment.bundles[i].is_proven) groups.try_emplace(i + 1);
  }
  if (groups.empty()) return;
  shipment.meter.begin("comparing bundles", bytes_of(all));
  std::vector<std::uint32_t> numbers;
  for (const auto& group : groups) numbers.push_back(group.first);
  host::in_parallel(numbers.size(), shipment.streams, [&](std::size_t i) {
    compare_bundle(shipment, shipment.bundles[numbers[i] - 1], groups.at(numbers[i]));
  });
}

void send_bundles(Shipment& shipment) {
  auto all = shipment.inventory.select(
      [&](const Entry& entry) { return entry.state == State::pending && shipment.goes_in_bundle(entry); });
  if (all.empty()) return;
  shipment.meter.begin("bundling", bytes_of(all));
  shipment.target->make_folders({{kBundleFolder, 0777}});
  auto parcels = cut_into_bundles(shipment, std::exchange(all, {}));
  const auto bandwidth = shipment.bandwidth_for(parcels.size());
  host::in_parallel(parcels.size(), shipment.streams,
                    [&](std::size_t i) { Packer(shipment, std::move(parcels[i]), bandwidth).run(); });
}

std::string proofs_of(const Shipment& shipment) { return below(kOwnFolder, "proven-" + shipment.key); }

}  // namespace stint::transfer
