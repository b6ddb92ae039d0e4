// What an archive refuses before its first byte.
#include <algorithm>

#include "spec/archive_limits.hpp"
#include "transfer/local_folder.hpp"
#include "transfer/steps.hpp"

namespace stint::transfer {
namespace {

void check_apart(Folder& source, Folder& target) {
  if (lies_inside(source, target) || lies_inside(target, source)) {
    throw UserError("one of {} and {} lies inside the other. Choose folders that are apart.", source.address(),
                    target.address());
  }
  const auto to = target.lineage();
  if (!to.empty() && to[0].kind != Kind::absent && to[0].kind != Kind::folder)
    throw UserError("{} is not a folder. Name a folder for the archive.", target.address());
}

void require_source(Folder& source, const ArchiveRequest& request) {
  if (source.path().empty() || source.path() == "/")
    throw UserError("{} is a whole machine, which stint does not archive. Is a variable empty?", source.address());
  // Named files may all have been purged, and their folder with them.
  if (!request.only && !source.host_has_folder(source.path()))
    throw UserError("there is no folder {} to archive. Correct the source.", source.address());
}

// A mount that has gone leaves an empty folder, in which a new archive would take the files that are then purged.
void require_filled(Folder& target, const ArchiveRequest& request) {
  if (request.filled.empty()) return;
  const auto filled = parse_location(request.filled);
  if (filled.host != parse_location(request.to).host) return;
  if (request.filled == request.to ? target.look_at(kManifestName).kind != Kind::absent
                                   : target.host_has_folder(filled.path))
    return;
  throw MustWait(
      "this campaign has filled the archive {}, which is now gone or empty, so its storage seems not to be mounted. "
      "Mount it. If you have moved that archive away, put an empty {} in its place",
      request.filled, kManifestName);
}

}  // namespace

void check_request(const ArchiveRequest& request) {
  const auto from = parse_location(request.from);
  const auto to = request.via.empty() ? parse_location(request.to) : Location{.path = request.via.lists};
  if (!request.via.empty()) {
    check_store(request.to, request.via);
    if (request.via.put.empty()) throw UserError("a store needs a command that puts a file into it. Add --put.");
    if (!request.bandwidth.empty() || !request.mounted.empty())
      throw UserError("a store is reached only by its commands. Leave the bandwidth limit and the mounted folder out.");
  }
  if (!from.host.empty() && !to.host.empty())
    throw UserError("{} and {} are both on other hosts. Run stint on one of them.", request.from, request.to);
  if (!request.bandwidth.empty() && parse_size(request.bandwidth).value_or(0) <= 0)
    throw UserError("the bandwidth limit is \"{}\". Write bytes per second, such as 500M.", request.bandwidth);
  if (!is_bundle_size(request.bundle_bytes))
    throw UserError("bundles of {} would hold next to nothing. Write a size such as 2G.",
                    size_text(request.bundle_bytes));
  if (request.streams < 0 || request.streams > kMostStreams)
    throw UserError("there cannot be {} streams. Ask for 1 to {}.", request.streams, kMostStreams);
  if (request.only) {
    if (const auto name = std::ranges::find_if_not(*request.only, stays_inside); name != request.only->end())
      throw UserError("\"{}\" is not a name below {}. Give plain, relative names.", escape_name(*name), request.from);
  }
  if (!from.host.empty()) return;
  LocalFolder source(from.path);
  require_source(source, request);
  if (!to.host.empty()) return;
  LocalFolder target(to.path);
  check_apart(source, target);
}

void check_folders(Shipment& shipment) {
  const auto& request = shipment.request;
  auto& source = *shipment.source;
  require_source(source, request);
  if (!request.mounted.empty() && !shipment.target->host_has_folder(request.mounted)) {
    throw Failure("there is no folder {} on the host of {}, so the archive seems not to be mounted. Mount it.",
                  request.mounted, request.to);
  }
  require_filled(*shipment.target, request);
  if (request.purge && source.access() == Folder::Access::rsync_only) {
    throw UserError("{} has no shell, so its files cannot be checked as they are deleted. Archive it without a purge.",
                    source.address());
  }
  check_apart(source, *shipment.target);
}

void check_space(Folder& folder, std::int64_t needed, Stage& stage) {
  const auto free = needed > 0 ? folder.free_bytes() : std::nullopt;
  if (!free || needed <= *free) return;
  needed -= stage.bytes();
  if (needed > *free) {
    throw Failure("{} needs {} more, and has {} free. Make room there, and run the same command again.",
                  folder.address(), size_text(needed), size_text(*free));
  }
}

}  // namespace stint::transfer
