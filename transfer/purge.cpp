// The one place where an archive deletes a user's files.
#include <algorithm>

#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

constexpr Format kRecordFormat{"purge", 1};

bool is_doomed(const Entry& entry) { return entry.to_purge && entry.kind != Kind::folder; }

// Refuses to purge a file that is open for writing, since what is written later would be lost.
void require_closed(Shipment& shipment, const Parcel& doomed) {
  const auto open = shipment.source->files_being_written();
  Strings names;
  for (const auto* entry : doomed) {
    if (auto name = shipment.inventory.name_of(*entry); open.contains(below(shipment.source->path(), name)))
      names.push_back(std::move(name));
  }
  if (names.empty()) return;
  throw Failure("in {}, {} is open for writing, so nothing was purged. Archive it again once its writer has ended.",
                shipment.source->address(), some_of(names));
}

void record(Shipment& shipment, const Parcel& doomed) {
  Draft draft;
  auto first_line = kRecordFormat.first_line();
  draft.add(first_line.insert(first_line.size() - 1, ' ' + escape_name(shipment.source->address())));
  Manifest files;
  for (const auto* entry : doomed) {
    const auto name = shipment.inventory.name_of(*entry);
    draft.add(format_record({entry->digest, {entry->size}, name}));
    if (shipment.request.before_purge && entry->kind == Kind::file) files[name] = to_hex(entry->digest);
  }
  // A folder for each day keeps them all small.
  const auto time = replace_all(replace_all(iso_time(host::now()), ":", ""), "T", "/");
  draft.store_proven(*shipment.target, below(kOwnFolder, fmt::format("purged/{}-{}", time, host::random_hex(6))));
  if (shipment.request.before_purge) shipment.request.before_purge(files);
}

// Returns those whose stamps changed in between, as happens when another link to the same file goes.
Parcel remove_once(Shipment& shipment, const Parcel& parcel) {
  const auto stamps = shipment.recheck_sources(parcel);
  const auto copy_stands = shipment.recheck_copies(parcel);
  Parcel safe;
  std::vector<Stamp> safe_stamps;
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    // A purge that lost its link on the way finds some files gone.
    if (stamps[i].kind == Kind::absent) parcel[i]->state = State::proven;
    if (!copy_stands[i]) parcel[i]->state = State::pending;
    if (stamps[i].kind == Kind::absent || parcel[i]->state != State::proven) continue;
    safe.push_back(parcel[i]);
    safe_stamps.push_back(stamps[i]);
  }
  const auto positions = shipment.source->remove_unchanged(shipment.inventory.names_of(safe), safe_stamps);
  Parcel spared;
  for (std::size_t i = 0; i < safe.size(); ++i) {
    if (std::ranges::binary_search(positions, i)) {
      spared.push_back(safe[i]);
    } else if (safe[i]->kind == Kind::file) {
      ++shipment.report.purged;
      shipment.report.purged_bytes += safe[i]->size;
    }
  }
  return spared;
}

void remove_files(Shipment& shipment, Parcel parcel) {
  constexpr int kMostIdleTries = 3;
  const Share share(shipment.meter, bytes_of(parcel));
  for (int idle = 0; !parcel.empty() && idle < kMostIdleTries;) {
    auto spared = remove_once(shipment, parcel);
    if (spared.size() == parcel.size()) ++idle;
    parcel = std::move(spared);
  }
  for (auto* entry : parcel) entry->state = State::differs;
}

}  // namespace

void choose_purge(Shipment& shipment) {
  const auto& request = shipment.request;
  if (!request.purge) return;
  for (auto& entry : shipment.inventory.entries()) {
    // A job may be about to write to an empty folder. The archive lacks what a sealed link leads to.
    if ((entry.kind == Kind::folder && request.only) ||
        (entry.kind == Kind::link && shipment.leads_to_seal(shipment.inventory.name_of(entry))))
      continue;
    entry.to_purge = !request.may_purge || request.may_purge(shipment.inventory.name_of(entry));
  }
}

void purge(Shipment& shipment) {
  auto& inventory = shipment.inventory;
  const auto doomed = inventory.select(is_doomed);
  if (!doomed.empty()) {
    require_closed(shipment, doomed);
    shipment.meter.begin("purging", bytes_of(doomed));
    record(shipment, doomed);
    inventory.in_batches(is_doomed, [&](const Parcel& batch) { remove_files(shipment, batch); });
  }
  auto folders = inventory.select([](const Entry& entry) { return entry.to_purge && entry.kind == Kind::folder; });
  std::ranges::reverse(folders);
  in_batches(folders, [&](const Parcel& batch) { shipment.source->remove_if_empty(inventory.names_of(batch)); });
}

}  // namespace stint::transfer
