#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/paths.hpp"
#include "engine/runner/doctor/doctor.hpp"
#include "host/command.hpp"
#include "host/machine.hpp"

namespace stint::doctor {
namespace {

using Level = Finding::Level;

std::string kind_of(const host::Path& folder) {
  constexpr std::pair<std::uint32_t, const char*> kKinds[] = {
      {0x0BD00BD0, "Lustre"}, {0x47504653, "GPFS"}, {0x6969, "NFS"},       {0x19830326, "BeeGFS"},
      {0x00C36400, "CephFS"}, {0xEF53, "local"},    {0x58465342, "local"}, {0x9123683E, "local"},
      {0x01021994, "local"},  {0x794C7630, "local"}};
  struct statfs facts {};
  ::statfs(folder.c_str(), &facts);
  const auto* kind =
      std::ranges::find(kKinds, static_cast<std::uint32_t>(facts.f_type), [](const auto& pair) { return pair.first; });
  return kind == std::end(kKinds) ? "of an unknown kind" : kind->second;
}

// After the file system's name, both programs print: used, soft and hard limit, and grace, for blocks and then for
// files.
std::optional<std::int64_t> files_left_in_quota(const host::Path& folder, const std::string& kind) {
  const auto argv = kind == "Lustre" ? Strings{"lfs", "quota", "-q", "-u", host::user_name(), folder}
                                     : Strings{"quota", "--no-wrap", "--raw-grace", "--filesystem-list", folder};
  const auto said =
      words(replace_all(host::run_command({.argv = argv, .deadline = std::chrono::seconds(10)}).out, "*", ""));
  if (said.size() < 9) return std::nullopt;
  const auto from_end = [&](std::size_t place) { return parse_integer(said[said.size() - place]).value_or(0); };
  const auto limit = from_end(3) > 0 ? from_end(3) : from_end(2);
  return limit > 0 ? std::optional(std::max<std::int64_t>(limit - from_end(4), 0)) : std::nullopt;
}

// A project's quota shows in the size of its folder's file system.
void check_inodes(const host::Path& folder, const std::string& kind, const struct statvfs& space, Findings& found) {
  const auto quota = files_left_in_quota(folder, kind);
  if (!quota && space.f_files == 0) return found.push_back({Level::ok, "inodes", "it shows no limit on files"});
  const auto left =
      std::min(quota.value_or(INT64_MAX), space.f_files > 0 ? static_cast<std::int64_t>(space.f_favail) : INT64_MAX);
  const bool are_few = left < 100'000;
  found.push_back(
      {are_few ? Level::note : Level::ok, "inodes",
       fmt::format("{} more files fit {}", left, left == quota ? "your quota" : "here"),
       are_few ? "Count your model's files. stint needs about 10 for each job that is queued or running." : ""});
}

void check_purge(const host::Path& folder, Findings& found) {
  const auto scratch = host::environment_value("SCRATCH");
  const auto path = lower(folder.string());
  if (contains(path, "scratch") || path.starts_with("/tmp/") ||
      (!scratch.empty() && path_below(folder, real_path(scratch))))
    found.push_back(
        {Level::note, "purge", "this looks like a scratch, where sites delete files after some weeks",
         "stint's records come back from your state folder, but results do not. Give the workflow an ARCHIVE."});
}

void check_rsync(Findings& found) {
  const auto said = words(host::run_command({.argv = {"rsync", "--version"}}).out);
  const auto version = said.size() > 2 && said[0] == "rsync" ? split(trim(said[2], "v"), '.') : Strings{};
  if (version.size() < 2)
    return found.push_back({Level::note, "rsync", "is not on PATH", "Only archiving needs it, on the transfer nodes."});
  const bool is_recent = std::pair(parse_integer(version[0]).value_or(0), parse_integer(version[1]).value_or(0)) >=
                         std::pair<std::int64_t, std::int64_t>(3, 1);
  found.push_back({is_recent ? Level::ok : Level::problem, "rsync", "version " + said[2],
                   is_recent ? "" : "Archiving needs 3.1 or later. Load a newer module."});
}

}  // namespace

void check_file_system(const host::Path& folder, Findings& found) {
  const auto kind = kind_of(folder);
  struct statvfs space {};
  ::statvfs(folder.c_str(), &space);
  const double free_gb = static_cast<double>(space.f_bavail) * static_cast<double>(space.f_frsize) / 1e9;
  const auto text = fmt::format("{}, with {:.0f} GB free", kind, free_gb);
  if (kind == "local")
    found.push_back({Level::note, "file system", text,
                     "On a cluster, keep run directories where compute nodes see them. --job tests that."});
  if (kind != "local") found.push_back({Level::ok, "file system", text});
  if (free_gb < 1 || (space.f_files > 0 && space.f_favail < 10'000))
    found.push_back({Level::problem, "file system", "it is nearly full", "Free some space, or ask for more."});
  check_inodes(folder, kind, space, found);
  check_purge(folder, found);
  if ((space.f_flag & ST_NOEXEC) != 0)
    found.push_back({Level::problem, "file system", "it is mounted noexec, so a campaign's runner cannot start",
                     "Choose another for run directories."});
  try {
    const bool is_exclusive = host::create_file(folder / "claim", "1") && !host::create_file(folder / "claim", "2") &&
                              host::read_file(folder / "claim") == "1";
    if (!is_exclusive) throw Failure("two writers both made one file");
    found.push_back({Level::ok, "file system", "claims are atomic"});
  } catch (const Failure& error) {
    return found.push_back({Level::problem, "file system", fmt::format("claims do not work: {}", error.what()),
                            "Choose one with hard links for run directories."});
  }
  const auto skew =
      std::abs(host::stamp_of(folder / "claim").value_or(host::FileStamp{}).modified_ns / 1'000'000 - host::now());
  found.push_back(skew < 10 * kSecond
                      ? Finding{Level::ok, "clocks", "the file server's agrees with this one"}
                      : Finding{Level::note, "clocks", "the file server's is off by " + spoken_duration(skew),
                                "Tell the site. stint does not depend on it, but make and rsync do."});
}

void check_login_node(Findings& found) {
  check_rsync(found);
  if (!host::find_program("ssh"))
    found.push_back({Level::note, "ssh", "is not on PATH", "Only archiving to another host needs it."});
  found.push_back(host::find_program("sendmail", {"/usr/sbin", "/usr/lib"})
                      ? Finding{Level::ok, "mail", "sendmail is there, for MAIL"}
                      : Finding{Level::note, "mail", "there is no sendmail", "Set NOTIFY.COMMAND in place of MAIL."});
  constexpr const char* kUsePasses = "Drive campaigns with `stint run --once` from scrontab; see docs/operating.md.";
  if (rlimit cpu{}; ::getrlimit(RLIMIT_CPU, &cpu) == 0 && cpu.rlim_cur != RLIM_INFINITY)
    found.push_back(
        {Level::note, "login node", fmt::format("a process is killed after {} s of CPU", cpu.rlim_cur), kUsePasses});
  const auto logind = words(host::read_file("/etc/systemd/logind.conf").value_or(""), "\n");
  if (std::ranges::count(logind, "KillUserProcesses=yes") > 0)
    found.push_back({Level::note, "login node", "processes are killed at logout", kUsePasses});
}

}  // namespace stint::doctor
