#pragma once

#include <mutex>

#include "transfer/archive.hpp"
#include "transfer/bundle.hpp"
#include "transfer/journal.hpp"
#include "transfer/stage.hpp"
#include "transfer/store.hpp"

namespace stint::transfer {

// What the steps of one archive share. A stream touches only the entries of its own parcel.
struct Shipment {
  // Logs in.
  explicit Shipment(const ArchiveRequest& asked);

  // Gives the entries their sources' digests. One that is unreadable, has changed or breaks its seal gets that state.
  void accept_sources(const Parcel& parcel, const std::vector<std::optional<Digest>>& digests);
  // Finds the sources that no longer have their digests, and returns all stamps.
  std::vector<Stamp> recheck_sources(const Parcel& parcel);
  // Whether the archive's copy of each is as it was proven.
  std::vector<bool> recheck_copies(const Parcel& parcel);
  [[nodiscard]] bool has_seal(const Entry& entry) const;
  [[nodiscard]] bool leads_to_seal(const std::string& link) const;
  [[nodiscard]] bool breaks_seal(const Entry& entry) const;
  [[nodiscard]] bool goes_in_bundle(const Entry& entry) const;
  // The limit for each stream, with so many parcels to send.
  [[nodiscard]] std::int64_t bandwidth_for(std::size_t parcels) const;

  void note_sent(const Parcel& parcel, const std::string& errors);
  void note_replaced(const Strings& names);

  const ArchiveRequest& request;
  std::unique_ptr<Folder> source;
  std::unique_ptr<Folder> target;
  Store* store = nullptr;  // The target, if it is one.
  std::string key;         // The same for each run that takes the same files from the same folder.
  int streams;
  Inventory inventory;
  Strings absent;  // Names in `only` that the source lacks.
  Journal journal;
  Stage stage;
  Meter meter;

  std::mutex mutex;  // For what follows.
  Bundles bundles;
  ArchiveReport report;
  std::string rsync_errors;
};

// Lustre keeps whole seconds, so a second write within one leaves a stamp as it is. Such a file is read only after
// outwait_second().
bool may_hide_write(const Stamp& stamp);
void outwait_second();

inline bool is_faulty(const Entry& entry) { return entry.state == State::differs || entry.state == State::unreadable; }

}  // namespace stint::transfer
