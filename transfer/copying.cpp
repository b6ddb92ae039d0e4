// Gives files proven copies under their own names.
#include "host/parallel.hpp"
#include "transfer/replaced.hpp"
#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

// The folders that hold only bundled files, and that a restore makes as they are. They would stay empty.
std::set<std::string> implied_folders(Shipment& shipment) {
  std::set<std::string> implied;
  auto& entries = shipment.inventory.entries();
  if (std::ranges::none_of(entries, [&](const Entry& entry) { return shipment.goes_in_bundle(entry); })) return implied;
  shipment.target->make_folders({{kBundleFolder, 0777}});
  const unsigned usual = shipment.target->look_at(kBundleFolder).mode & 0777U;
  for (const auto& entry : entries) {
    if (!shipment.goes_in_bundle(entry)) continue;
    const auto name = shipment.inventory.name_of(entry);
    for (auto folder = parent_of(name); !folder.empty() && implied.emplace(folder).second;) folder = parent_of(folder);
  }
  for (const auto& entry : entries) {
    if (shipment.goes_in_bundle(entry)) continue;
    const auto name = shipment.inventory.name_of(entry);
    if (implied.contains(name) && (entry.mode & usual) == usual) continue;
    for (std::string_view folder = name; !folder.empty(); folder = parent_of(folder))
      implied.erase(std::string(folder));
  }
  return implied;
}

// Returns the copies that are in the way.
std::vector<Displaced> compare_parcel(Shipment& shipment, const Parcel& parcel) {
  const Share share(shipment.meter, bytes_of(parcel));
  const auto names = shipment.inventory.names_of(parcel);
  std::vector<Proof> copies;
  std::vector<std::optional<Digest>> digests;
  host::side_by_side([&] { copies = read_back(*shipment.target, names); },
                     [&] { digests = shipment.source->hash(names, Reading::cached); });
  shipment.accept_sources(parcel, digests);

  std::vector<Displaced> displaced;
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    auto& entry = *parcel[i];
    if (is_faulty(entry)) continue;
    entry.copy_mark = copies[i].stamp.mark();
    entry.state = copies[i].shows(entry.kind, entry.digest) ? State::proven : State::pending;
    if (entry.state == State::pending) displaced.push_back({names[i], copies[i].stamp, copies[i].digest});
  }
  shipment.journal.add(parcel);
  return displaced;
}

void send_parcel(Shipment& shipment, const Parcel& parcel, std::int64_t bandwidth) {
  Share share(shipment.meter, bytes_of(parcel));
  const auto names = shipment.inventory.names_of(parcel);
  std::string errors;
  std::vector<Proof> copies;
  std::vector<std::optional<Digest>> digests;
  host::side_by_side(
      [&] {
        errors = shipment.stage.send(*shipment.source, names, parcel, bandwidth, share);
        copies = shipment.stage.prove(names);
      },
      [&] { digests = shipment.source->hash(names, Reading::cached); });
  shipment.accept_sources(parcel, digests);

  Parcel right;
  std::vector<Move> moves;
  std::vector<Proof> right_copies;
  Strings wrong;
  std::vector<Proof> wrong_copies;
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    if (!is_faulty(*parcel[i]) && copies[i].shows(parcel[i]->kind, parcel[i]->digest)) {
      right.push_back(parcel[i]);
      moves.push_back({names[i], names[i]});
      right_copies.push_back(copies[i]);
    } else if (copies[i].stamp.kind != Kind::absent) {
      wrong.push_back(names[i]);
      wrong_copies.push_back(copies[i]);
    }
  }
  const auto marks = shipment.stage.place(moves, right_copies);
  for (std::size_t i = 0; i < right.size(); ++i) {
    if (!marks[i]) continue;
    right[i]->state = State::proven;
    right[i]->copy_mark = *marks[i];
  }
  shipment.journal.add(right);
  shipment.stage.reject(wrong, wrong_copies);
  shipment.note_sent(right, errors);
}

}  // namespace

void make_folders(Shipment& shipment) {
  const auto is_new = [](const Entry& entry) { return entry.kind == Kind::folder && entry.state == State::pending; };
  const auto implied = implied_folders(shipment);
  shipment.inventory.in_batches(is_new, [&](const Parcel& parcel) {
    NewFolders folders;
    for (auto* entry : parcel) {
      const auto name = shipment.inventory.name_of(*entry);
      entry->state = State::proven;
      entry->loose = shipment.store == nullptr && !implied.contains(name);
      if (entry->loose) folders[name] = entry->mode;
    }
    shipment.target->make_folders(folders);
  });
}

void compare_copies(Shipment& shipment) {
  // Each call of set_aside rewrites the manifest.
  constexpr std::size_t kMostGathered = 20'000;
  const auto all =
      shipment.inventory.select([](const Entry& entry) { return entry.state == State::doubtful && entry.bundle == 0; });
  if (all.empty()) return;
  shipment.meter.begin("comparing", bytes_of(all));
  const auto parcels = balance(all, shipment.streams);
  std::mutex mutex;
  std::vector<Displaced> gathered;
  const auto flush = [&] { shipment.note_replaced(set_aside(*shipment.target, std::exchange(gathered, {}))); };
  host::in_parallel(parcels.size(), shipment.streams, [&](std::size_t i) {
    const auto displaced = compare_parcel(shipment, parcels[i]);
    const std::scoped_lock lock(mutex);
    gathered.insert(gathered.end(), displaced.begin(), displaced.end());
    if (gathered.size() >= kMostGathered) flush();
  });
  flush();
}

void send_files(Shipment& shipment) {
  auto all = shipment.inventory.select(
      [&](const Entry& entry) { return entry.state == State::pending && !shipment.goes_in_bundle(entry); });
  if (all.empty()) return;
  shipment.meter.begin("copying", bytes_of(all));
  const auto parcels = balance(std::exchange(all, {}), shipment.streams);
  const auto bandwidth = shipment.bandwidth_for(parcels.size());
  host::in_parallel(parcels.size(), shipment.streams,
                    [&](std::size_t i) { send_parcel(shipment, parcels[i], bandwidth); });
}

}  // namespace stint::transfer
