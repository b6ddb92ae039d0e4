#include "engine/runner/tracking/preload.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/embedded_file.hpp"
#include "base/paths.hpp"
#include "engine/runner/tracking/write_log.hpp"
#include "engine/runner/tracking/writers.hpp"
#include "host/nfs.hpp"

namespace stint::tracker {
std::span<const EmbeddedFile> embedded_files();
}

namespace stint::runner {
namespace {

// Its name has its hash, since a newer runner may come while jobs have the old one loaded.
std::optional<std::string> install_library(AttemptFiles& attempt_files) {
  const auto content = tracking_library();
  static const auto name = fmt::format(STINT_TRACK_LIBRARY "-{:016x}.so", track_hash(content.data(), content.size()));
  // LD_PRELOAD has no way to quote these.
  const auto can_be_named = [](const std::string& path) {
    return path.starts_with('/') && path.find_first_of(" :$\n") == std::string::npos;
  };
  host::Path file = attempt_files.ledger.layout.runner().parent_path() / name;
  if (!can_be_named(file))
    file = host::Path(attempt_files.ledger.control().value_or(journal::Control{}).second_copy) / name;
  if (!can_be_named(file)) return std::nullopt;
  if (!host::stamp_of(file)) attempt_files.machine.host().create_file(file, content);
  return file;
}

// The NFS folders whose cached names the tracker must renew. Shallow ones come first, since the variable has limited
// room.
Strings cached_folders(const journal::Order& order, const std::vector<host::Path>& own) {
  constexpr std::size_t kMost = 100;
  // The script's globs have yet to be looked at.
  for (const auto* globs : {&order.files.restarts, &order.files.outputs, &order.files.state}) {
    for (const auto& glob : *globs) host::see_afresh(host::Path(order.work_dir) / glob);
  }
  host::see_afresh(host::Path(order.work_dir) / ".");
  auto folders = host::nfs_folders_looked_into();
  std::erase_if(folders, [&](const std::string& folder) {
    return std::ranges::any_of(own, [&](const host::Path& root) { return path_below(folder, root).has_value(); });
  });
  std::ranges::stable_sort(folders, {}, [](const std::string& folder) { return std::ranges::count(folder, '/'); });
  folders.resize(std::min(folders.size(), kMost));
  return folders;
}

std::string settings_for(const AttemptFiles& attempt_files, const CampaignFolders& folders,
                         const journal::Writes& previous, std::int64_t halt_after) {
  const auto& order = attempt_files.order;
  const journal::Aside aside{folders.real_aside_dir()};
  const auto folder = aside.tracking(order.job, attempt_files.attempt);
  if (!attempt_files.machine.make_log_folder(folder)) attempt_files.machine.host().make_folder(folder);
  std::string text;
  const auto add = [&](TrackSetting letter, const std::string& value) {
    text += static_cast<char>(letter) + value + STINT_SETTING_END;
  };
  add(kSetFolder, folder);
  add(kSetWriters, aside.writers());
  add(kSetLane, !order.pool.empty() ? std::string(kListOfPools) : order.lane.empty() ? order.job : order.lane);
  add(kSetAttempt, fmt::format("{} {}", attempt_files.attempt, order.job));
  add(kSetStart, std::to_string(inode_at(folder).value_or(Inode{}).modified_ns));
  for (const auto& root : folders.real_roots()) add(kSetRoot, root);
  const auto& layout = attempt_files.ledger.layout;
  const auto jobs = layout.root == order.aside_dir ? journal::Layout{aside.root}.jobs() : real_path(layout.jobs());
  const std::vector own{jobs, aside.kept(), aside.quarantine(), aside.tracking()};
  for (const auto& each : own) add(kSetOwn, each);
  for (const auto& each : cached_folders(order, own)) add(kSetCached, each);
  if (order.trial != Trial::none) add(kSetHalt, std::to_string(halt_after));
  if (!order.files.has_files() && order.trial == Trial::none) return text;
  add(kSetKeeps, "");
  for (const auto& pattern : folders.ignored()) add(kSetIgnore, pattern);
  for (const auto& path : watched_files(previous)) {
    if (const auto file = inode_at(path)) add(kSetInode, std::to_string(file->number));
  }
  for (const auto& [kind, habit] : previous.habits)
    add(habit == journal::Habit::read || habit == journal::Habit::grown ? kSetSpare : kSetCopy, kind);
  return text;
}

}  // namespace

std::string_view tracking_library() { return tracker::embedded_files().front().content; }

std::span<const std::string> watched_files(const journal::Writes& previous) {
  constexpr std::size_t kMost = 200;
  return std::span(previous.paths).first(std::min(previous.paths.size(), kMost));
}

std::optional<Preload> prepare_preload(AttemptFiles& attempt_files, const CampaignFolders& folders,
                                       const journal::Writes& previous, std::int64_t halt_after) {
  try {
    const auto library = install_library(attempt_files);
    if (!library) return std::nullopt;
    auto libraries = words(host::environment_value("LD_PRELOAD"), " :");
    std::erase_if(libraries, [](const std::string& other) { return contains(other, STINT_TRACK_LIBRARY); });
    libraries.push_back(*library);
    const auto settings = STINT_TRACK_VARIABLE "=" + settings_for(attempt_files, folders, previous, halt_after);
    Preload preload{{"LD_PRELOAD=" + join(libraries, ":"), settings,
                     "ASAN_OPTIONS=verify_asan_link_order=0:" + host::environment_value("ASAN_OPTIONS")}};
    const auto& order = attempt_files.order;
    const auto text = join(order.script, "") + join(order.setup.variables, " ");
    const auto exported = upper(host::environment_value("SLURM_EXPORT_ENV"));
    if (contains(text, "--export") || contains(text, "_EXPORT_ENV") || !(exported.empty() || exported == "ALL")) {
      preload.variables.push_back("SLURM_" + settings);
      preload.task_prolog = fmt::format(
          "echo \"export ASAN_OPTIONS=verify_asan_link_order=0:$ASAN_OPTIONS\"\n"
          "[[ $LD_PRELOAD == *" STINT_TRACK_LIBRARY
          "* ]] || echo \"export LD_PRELOAD=${{LD_PRELOAD:+$LD_PRELOAD:}}\"{}\n",
          shell_quote(*library));
    }
    return preload;
  } catch (const Failure&) {  // A full disk, say, which the script may not need.
    return std::nullopt;
  }
}

}  // namespace stint::runner
