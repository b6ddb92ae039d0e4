#include "transfer/shipment.hpp"

#include <algorithm>
#include <thread>

namespace stint::transfer {
namespace {

std::string source_key(const Folder& source, std::optional<Strings> only) {
  Hasher hasher;
  hasher.add(source.address());
  if (only) {
    std::ranges::sort(*only);
    for (const auto& name : *only) hasher.add('\0' + name);
  }
  return to_hex(hasher.finish()).substr(0, 12);
}

int streams_for(const ArchiveRequest& request, const Folder& source, const Folder& target) {
  if (source.access() == Folder::Access::rsync_only || target.access() == Folder::Access::rsync_only) return 1;
  if (request.streams > 0) return request.streams;
  if (!request.via.empty()) return 2;  // Each has a bundle and its copy in TMPDIR.
  // A stream may use two sessions, and sshd allows ten on one login.
  return source.is_local() && target.is_local() ? std::clamp(host::usable_cores(), 4, 16) : 4;
}

}  // namespace

bool may_hide_write(const Stamp& stamp) {
  constexpr std::uint64_t kPerSecond = 1'000'000'000;
  const auto last_ns = stamp.changed_ns != 0 ? stamp.changed_ns : stamp.modified_ns;
  // An hour's margin allows for a file server whose clock differs.
  return stamp.kind == Kind::file && last_ns % kPerSecond == 0 &&
         static_cast<Time>(last_ns / kPerSecond) * kSecond > host::now() - kHour;
}

void outwait_second() { std::this_thread::sleep_for(std::chrono::milliseconds(1100)); }

Shipment::Shipment(const ArchiveRequest& asked)
    : request(asked),
      source(open_folder(asked.from, asked.ssh_config, asked.only_master)),
      target(asked.via.empty() ? open_folder(asked.to, asked.ssh_config, asked.only_master)
                               : std::make_unique<Store>(asked.to, asked.via)),
      store(dynamic_cast<Store*>(target.get())),
      key(source_key(*source, asked.only)),
      streams(streams_for(asked, *source, *target)),
      journal(*target, key, inventory),
      stage(*target, key, Stage::Times::kept),
      meter(asked.on_progress) {}

void Shipment::accept_sources(const Parcel& parcel, const std::vector<std::optional<Digest>>& digests) {
  for (std::size_t i = 0; i < parcel.size(); ++i) parcel[i]->digest = digests[i].value_or(Digest{});
  recheck_sources(parcel);
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    if (is_faulty(*parcel[i])) continue;
    if (!digests[i]) {
      parcel[i]->state = State::unreadable;
    } else if (breaks_seal(*parcel[i])) {
      parcel[i]->state = State::differs;
    }
  }
}

std::vector<Stamp> Shipment::recheck_sources(const Parcel& parcel) {
  const auto names = inventory.names_of(parcel);
  auto stamps = source->look(names);
  // A new mode or hard link changes a stamp too, so the content has the last word. Links to one file are read once.
  Strings touched;
  std::map<std::uint64_t, std::size_t> by_mark;
  std::vector<std::pair<std::size_t, std::size_t>> positions;
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    if (stamps[i].mark() == parcel[i]->mark) continue;
    if (stamps[i].kind != parcel[i]->kind) {
      parcel[i]->state = State::differs;
      continue;
    }
    const auto [place, is_new] = by_mark.try_emplace(stamps[i].inode == 0 ? i : stamps[i].mark(), touched.size());
    if (is_new) touched.push_back(names[i]);
    positions.emplace_back(i, place->second);
  }
  if (std::ranges::any_of(positions, [&](const auto& position) { return may_hide_write(stamps[position.first]); }))
    outwait_second();
  const auto digests = source->hash(touched, Reading::cached);
  for (const auto& [i, position] : positions) {
    auto& entry = *parcel[i];
    if (digests[position] == entry.digest) {
      entry.mark = stamps[i].mark();
      if (entry.kind == Kind::file) entry.size = stamps[i].size;
    } else {
      entry.state = digests[position] ? State::differs : State::unreadable;
    }
  }
  return stamps;
}

std::vector<bool> Shipment::recheck_copies(const Parcel& parcel) {
  Strings names;
  std::vector<std::size_t> positions;
  for (const auto* entry : parcel) {
    auto name = entry->bundle == 0 ? inventory.name_of(*entry) : bundles[entry->bundle - 1].tar();
    if (names.empty() || names.back() != name) names.push_back(std::move(name));
    positions.push_back(names.size() - 1);
  }
  const auto stamps = target->look(names);
  std::vector<bool> stands;
  for (std::size_t i = 0; i < parcel.size(); ++i) stands.push_back(stamps[positions[i]].mark() == parcel[i]->copy_mark);
  return stands;
}

bool Shipment::has_seal(const Entry& entry) const {
  return !request.seals.empty() && request.seals.contains(inventory.name_of(entry));
}

bool Shipment::leads_to_seal(const std::string& link) const {
  const auto below = request.seals.lower_bound(link + '/');
  return request.seals.contains(link) || (below != request.seals.end() && below->first.starts_with(link + '/'));
}

bool Shipment::breaks_seal(const Entry& entry) const {
  return entry.kind == Kind::file && has_seal(entry) &&
         request.seals.at(inventory.name_of(entry)) != to_hex(entry.digest);
}

bool Shipment::goes_in_bundle(const Entry& entry) const {
  return entry.kind == Kind::file && (store != nullptr || (!entry.loose && entry.size < request.bundle_bytes / 2));
}

std::int64_t Shipment::bandwidth_for(std::size_t parcels) const {
  if (request.bandwidth.empty()) return 0;
  const auto running = std::clamp<std::int64_t>(static_cast<std::int64_t>(parcels), 1, streams);
  return std::max<std::int64_t>(parse_size(request.bandwidth).value() / running, 1);
}

void Shipment::note_sent(const Parcel& parcel, const std::string& errors) {
  const std::scoped_lock lock(mutex);
  if (!errors.empty()) rsync_errors = errors.substr(0, 1000);
  for (const auto* entry : parcel) {
    if (entry->state != State::proven || entry->kind != Kind::file) continue;
    ++report.sent;
    report.sent_bytes += entry->size;
  }
}

void Shipment::note_replaced(const Strings& names) {
  if (names.empty()) return;
  const std::scoped_lock lock(mutex);
  report.replaced += std::ssize(names);
  report.notices.push_back(
      fmt::format("the archive's {} differed, and went to {}", some_of(names), target->address(kReplacedFolder)));
}

}  // namespace stint::transfer
