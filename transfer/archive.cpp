#include "transfer/archive.hpp"

#include <algorithm>
#include <set>

#include "transfer/catalog.hpp"
#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

constexpr int kMostRounds = 3;

bool is_pending(const Entry& entry) { return entry.state == State::pending; }
bool is_content(const Entry& entry) { return entry.kind != Kind::folder; }

void require_content(Shipment& shipment) {
  const auto& request = shipment.request;
  // After a whole purge, a second run finds the source empty.
  if (request.only || std::ranges::any_of(shipment.inventory.entries(), is_content) ||
      shipment.target->look_at(kManifestName).kind != Kind::absent) {
    return;
  }
  throw UserError("{} holds nothing to archive. Correct the source, or what is excluded.", shipment.source->address());
}

void require_space(Shipment& shipment) {
  if (shipment.store != nullptr) return;
  std::int64_t needed = 0;
  for (const auto& entry : shipment.inventory.entries()) {
    // What the holes of a file will save is not known.
    if (is_pending(entry) && !entry.sparse) needed += entry.size;
  }
  check_space(*shipment.target, needed, shipment.stage);
}

void copy_and_list(Shipment& shipment) {
  for (int round = 1;; ++round) {
    if (round > 1) survey_names(shipment);
    make_folders(shipment);
    compare_copies(shipment);
    compare_bundles(shipment);
    send_files(shipment);
    send_bundles(shipment);
    if (shipment.store != nullptr) return shipment.store->publish();
    Lock lock(*shipment.target, kManifestLock);
    confirm_copies(shipment);
    if (round == kMostRounds || std::ranges::none_of(shipment.inventory.entries(), is_pending))
      return write_manifest(shipment, lock);
  }
}

// The named files that are neither in the source nor, from an earlier purge, in the archive.
Strings lost_files(Shipment& shipment) {
  if (shipment.absent.empty()) return {};
  Manifest sealed;
  for (const auto& name : shipment.absent) {
    if (const auto seal = shipment.request.seals.find(name); seal != shipment.request.seals.end()) sealed.insert(*seal);
  }
  std::set<std::string> lost(shipment.absent.begin(), shipment.absent.end());
  Catalog catalog(
      *shipment.target, [&](const std::string& name) { return lost.contains(name); }, sealed);
  catalog.inventory.in_batches([](const Entry&) { return true; },
                               [&](const Parcel& parcel) {
                                 Strings files;
                                 for (const auto* entry : parcel) files.push_back(catalog.file_of(*entry));
                                 const auto stamps = shipment.target->look(files);
                                 for (std::size_t i = 0; i < parcel.size(); ++i) {
                                   if (stamps[i].kind == parcel[i]->kind || shipment.store != nullptr)
                                     lost.erase(catalog.inventory.name_of(*parcel[i]));
                                 }
                               });
  return {lost.begin(), lost.end()};
}

// `outcome` tells what became of the purge.
void require_all_proven(Shipment& shipment, const Strings& lost, std::string_view outcome) {
  Strings unsealed;
  Strings changed;
  Strings unreadable;
  Strings wrong;
  for (const auto& name : lost) (shipment.request.seals.contains(name) ? unsealed : changed).push_back(name);
  for (const auto& entry : shipment.inventory.entries()) {
    if (entry.state == State::proven) continue;
    auto& names = entry.state == State::unreadable ? unreadable
                  : entry.state != State::differs  ? wrong
                  : shipment.has_seal(entry)       ? unsealed
                                                   : changed;
    names.push_back(shipment.inventory.name_of(entry));
  }
  if (!unsealed.empty()) throw SourceDiffers(shipment.source->address(), std::move(unsealed));

  Strings faults;
  if (!changed.empty()) {
    faults.push_back(fmt::format("{} changed or vanished while it was archived. Archive it once its writer has ended.",
                                 some_of(changed)));
  }
  if (!unreadable.empty())
    faults.push_back(fmt::format("{} cannot be read. Mend the permissions, or exclude it.", some_of(unreadable)));
  if (!wrong.empty()) {
    faults.push_back(fmt::format("the copy of {} does not stay right. Check the storage at {}.{}{}", some_of(wrong),
                                 shipment.target->address(), shipment.rsync_errors.empty() ? "" : "\n",
                                 shipment.rsync_errors));
  }
  if (faults.empty()) return;
  throw Failure("not all of {} is archived{}:\n  {}", shipment.source->address(), shipment.request.purge ? outcome : "",
                join(faults, "\n  "));
}

ArchiveReport count_files(Shipment& shipment) {
  for (const auto& entry : shipment.inventory.entries()) {
    if (entry.kind != Kind::file) continue;
    ++shipment.report.files;
    shipment.report.bytes += entry.size;
  }
  return shipment.report;
}

}  // namespace

SourceDiffers::SourceDiffers(const std::string& source, Strings differing)
    : Failure("in {}, {} is not what its seal says. It was neither archived nor purged.", source, some_of(differing)),
      names(std::move(differing)) {}

ArchiveReport archive(const ArchiveRequest& request) {
  check_request(request);
  Shipment shipment(request);
  auto& target = *shipment.target;
  check_folders(shipment);

  // The lock proves that we may write there, and its file shows an overlap that another host has hidden. Between local
  // folders, a new archive is not made before the source has passed.
  std::optional<Lock> lock;
  const auto take_lock = [&] {
    target.make_folder("", Folder::Privacy::usual);
    lock.emplace(target, "source-" + shipment.key);
  };
  if (!target.is_local() || !shipment.source->is_local() || target.host_has_folder(target.path())) take_lock();
  try {
    list_source(shipment, lock);
    require_content(shipment);
  } catch (const UserError&) {
    lock.reset();
    if (target.host_has_folder(target.path())) target.remove_if_empty({kOwnFolder});
    throw;
  }
  if (!lock) take_lock();

  survey_archive(shipment);
  require_space(shipment);
  shipment.stage.open();
  copy_and_list(shipment);
  shipment.stage.clear();
  if (request.on_listed && target.look_at(kManifestName).kind != Kind::absent) request.on_listed();

  // A long copy gives sources time to change, so check them again before the purge.
  shipment.inventory.in_batches([](const Entry& entry) { return is_content(entry) && entry.state == State::proven; },
                                [&](const Parcel& parcel) { shipment.recheck_sources(parcel); });
  require_all_proven(shipment, lost_files(shipment), ", and nothing was purged");
  choose_purge(shipment);
  lock->confirm();
  purge(shipment);
  if (shipment.store != nullptr) target.discard({proofs_of(shipment)});
  require_all_proven(shipment, {}, ", and what is named here was not purged");

  // With no shell, a mark misses a change that keeps the time. A list of names is seldom archived twice.
  const auto has_shell = [](const Folder& folder) { return folder.access() != Folder::Access::rsync_only; };
  if (shipment.store == nullptr && !request.only && has_shell(*shipment.source) && has_shell(target)) {
    shipment.journal.finish();
  } else {
    shipment.journal.clear();
  }
  return count_files(shipment);
}

ArchiveReport plan_archive(const ArchiveRequest& request,
                           const std::function<void(Step, const std::string&)>& on_step) {
  check_request(request);
  Shipment shipment(request);
  check_folders(shipment);
  list_source(shipment, std::nullopt);
  require_content(shipment);
  survey_archive(shipment);
  choose_purge(shipment);
  auto& report = shipment.report;
  for (const auto& entry : shipment.inventory.entries()) {
    if (!is_content(entry)) continue;
    const auto name = shipment.inventory.name_of(entry);
    const std::int64_t files = entry.kind == Kind::file ? 1 : 0;
    if (entry.state == State::doubtful) on_step(Step::compare, name);
    if (is_pending(entry)) {
      on_step(Step::send, name);
      report.sent += files;
      report.sent_bytes += entry.size;
    }
    if (entry.to_purge) {
      on_step(Step::purge, name);
      report.purged += files;
      report.purged_bytes += entry.size;
    }
  }
  require_space(shipment);
  return count_files(shipment);
}

std::string report_text(const ArchiveReport& report) {
  return fmt::format("archived and verified {} ({}), of which {} sent now; purged {}", count_of(report.files, "file"),
                     size_text(report.bytes), report.sent, report.purged);
}

}  // namespace stint::transfer
