#include "engine/runner/tracking/write_log.hpp"

#include <sys/stat.h>

#include <sstream>

#include "host/nfs.hpp"

namespace stint::runner {
namespace {

// Several nodes may each record a path. The record with the lowest rank shows its earliest state.
std::pair<std::size_t, std::int64_t> rank_of(const WriteLog::Met& met) {
  constexpr char kOrder[] = {kOriginal, kNew, kYoung, kElsewhere, '\0'};
  return {std::string_view(kOrder).find(static_cast<char>(met.kind)), met.inode.changed_ns};
}

}  // namespace

std::optional<Inode> inode_at(const host::Path& path) {
  host::see_afresh(path);
  struct stat found {};
  if (::lstat(path.c_str(), &found) != 0) return std::nullopt;
  const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return Inode{found.st_ino, found.st_size, nanoseconds(found.st_mtim), nanoseconds(found.st_ctim), found.st_mode};
}

WriteLog::WriteLog(const host::Path& folder) {
  const auto own = inode_at(folder);
  if (!own) blind = "the attempt, whose list of files has been deleted,";
  if (own && (own->mode & S_ISVTX) != 0) blind = "a program that met a full disk";
  for (const auto& name : host::list_folder(folder)) {
    if (!name.ends_with(".log")) continue;
    auto records = split(host::read_file(folder / name).value_or(""), '\0');
    records.pop_back();
    for (const auto& record : records) add(record);
  }
  if (blind.empty() && launches_ > std::ssize(steps_)) blind = "a step of srun";
}

void WriteLog::add(const std::string& record) {
  std::istringstream fields(record);
  char kind = 0;
  Inode inode;
  fields >> kind >> inode.number >> inode.size >> inode.modified_ns >> inode.changed_ns >> inode.mode;
  if (!fields) return;
  const auto path = record.substr(std::min(record.size(), static_cast<std::size_t>(fields.tellg()) + 1));
  switch (kind) {
    case kUsed: used.insert(inode.number); break;
    case kRewritable: rewritable.insert(inode.number); break;
    case kUnkept: unkept.insert(inode.number); break;
    case kOpened: openings.emplace_back(path, inode.size); break;
    case kBlind: blind = path; break;
    case kLaunched: ++launches_; break;
    case kStep: steps_.insert(path); break;
    case kOriginal:
    case kNew:
    case kYoung:
    case kElsewhere: {
      const Met met{static_cast<TrackRecord>(kind), inode};
      if (auto& known = paths.try_emplace(path, met).first->second; rank_of(met) < rank_of(known)) known = met;
      break;
    }
    default: break;
  }
}

}  // namespace stint::runner
