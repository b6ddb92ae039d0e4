#include "engine/runner/calls/auditing.hpp"

#include "engine/journal/audit.hpp"
#include "engine/journal/codec.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"
#include "host/parallel.hpp"
#include "transfer/archive.hpp"
#include "transfer/local_folder.hpp"
#include "transfer/verify.hpp"

namespace stint::runner {
namespace {

Strings audit_in_place(const std::vector<journal::FileRecord>& files) {
  const auto streams = static_cast<std::size_t>(std::clamp(host::usable_cores(), 4, 16));
  // As an archive does, it asks the disk for many of a folder's files at once.
  std::map<std::pair<host::Path, std::size_t>, std::vector<std::size_t>> by_folder;
  for (std::size_t i = 0; i < files.size(); ++i)
    by_folder[{host::Path(files[i].path).parent_path(), i % streams}].push_back(i);
  const std::vector parcels(by_folder.begin(), by_folder.end());
  Strings faults(files.size(), "unreadable");
  host::in_parallel(parcels.size(), static_cast<int>(streams), [&](std::size_t number) {
    const auto& [place, indexes] = parcels[number];
    Strings names;
    for (const auto i : indexes) names.push_back(host::Path(files[i].path).filename());
    const auto digests = transfer::LocalFolder(place.first).hash(names, transfer::Reading::from_disk);
    for (std::size_t n = 0; n < indexes.size(); ++n) {
      if (const auto& digest = digests[n])
        faults[indexes[n]] = transfer::to_hex(*digest) == files[indexes[n]].sha256 ? "" : "changed";
    }
  });
  return faults;
}

Strings audit_archive(const journal::Audit& audit, const journal::Purged& place) {
  constexpr const char* kWords[] = {"missing", "changed", "unreadable", "displaced"};
  std::map<std::string, transfer::Version> versions;
  for (const auto& file : audit.files) versions[file.path] = {file.sha256, file.size, !file.is_state};
  const auto found = transfer::verify_versions({.archive = place.to, .ssh_config = place.ssh_config, .via = place.via},
                                               versions, audit.is_quick);
  Strings faults;
  for (const auto& file : audit.files)
    faults.emplace_back(found.contains(file.path) ? kWords[static_cast<std::size_t>(found.at(file.path))] : "");
  return faults;
}

}  // namespace

std::string look_call(const std::string& snapshot) {
  host::LocalHost here;
  return journal::encode(
      journal::Snapshot{journal::as_they_are(here, journal::decode<journal::Snapshot>(snapshot, "the request").files)});
}

std::string audit_call(const std::string& text) {
  const auto audit = journal::audit_in(text);
  return journal::faults_text(audit.archive ? audit_archive(audit, *audit.archive) : audit_in_place(audit.files));
}

void purge_call(const std::string& text) {
  const auto audit = journal::audit_in(text);
  const auto place = audit.archive.value_or(journal::Purged{});
  transfer::ArchiveRequest request{.from = place.from,
                                   .to = place.to,
                                   .purge = true,
                                   .ssh_config = place.ssh_config,
                                   .filled = place.via.empty() ? place.to : "",
                                   .via = place.via};
  auto& names = request.only.emplace();
  for (const auto& file : audit.files) request.seals[names.emplace_back(file.path)] = file.sha256;
  transfer::archive(request);
}

}  // namespace stint::runner
