#include "engine/runner/attempt/branching.hpp"

#include <ranges>

#include "base/paths.hpp"
#include "transfer/restore.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {
namespace {

// Moves with mv, because the tracker ignores what stint-runner itself writes.
void move_in_sight(const host::Path& from, const host::Path& to) {
  const auto result =
      host::run_command({.argv = {"/bin/sh", "-c", R"(mkdir -p "${2%/*}" && mv -f "$1" "$2")", "stint", from, to},
                         .deadline = std::nullopt});
  if (!result.ok()) throw Failure("cannot put {} in place: {}", to.string(), trim(result.err));
}

class Brancher {
 public:
  Brancher(const AttemptFiles& attempt_files, const journal::Branch& branch)
      : attempt_files_(attempt_files),
        branch_(branch),
        record_(journal::Ledger(attempt_files.machine.host(), {branch.run}).read(branch.job)),
        fetched_(attempt_files.kept_folder() / "branch") {}

  void run() {
    if (!record_.seal || record_.seal->digest != branch_.digest)
      throw Failure("{} in {} has lost its seal, or this node cannot see it. Once it is back, `stint retry` this job.",
                    branch_.job, branch_.run);
    std::map<std::string, transfer::RestoreRequest> restores;
    std::vector<std::pair<host::Path, host::Path>> moves;
    for (const auto& file : record_.seal->snapshot.files) {
      if (!(file.is_restart || file.is_auto) || !file.has_content()) continue;
      const auto to = place_for(file);
      if (std::ranges::count(moves | std::views::values, to) > 0)
        throw Failure(
            "{} has sealed two restarts outside its WORKDIR that are both named {}, and one would replace the other. "
            "Give that job a WORKDIR that holds both.",
            branch_.job, to.filename().string());
      if (const auto copy = fetched_ / ".copies" / std::to_string(moves.size()); copy_from_disk(file, copy)) {
        moves.emplace_back(copy, to);
        continue;
      }
      const auto [purged, name] = archived(file);
      auto& request = restores
                          .try_emplace(purged.to, transfer::RestoreRequest{.archive = purged.to,
                                                                           .into = fetched_,
                                                                           .ssh_config = purged.ssh_config,
                                                                           .via = purged.via})
                          .first->second;
      request.via.lists = attempt_files_.ledger.layout.stores();
      request.exact[name] = file.sha256;
      moves.emplace_back(fetched_ / name, to);
    }
    for (const auto& each : restores) transfer::restore(each.second);
    for (const auto& [from, to] : moves) move_in_sight(from, to);
    std::filesystem::remove_all(fetched_);
    attempt_files_.say(fmt::format("it starts from the restarts of {} in {}", branch_.job, branch_.run));
  }

 private:
  [[nodiscard]] host::Path place_for(const journal::FileRecord& file) const {
    auto to = host::Path(attempt_files_.order.work_dir) /
              journal::name_below(file.path, branch_.work_dir).value_or(host::Path(file.path).filename());
    if (path_below(real_path(to.parent_path()), real_path(branch_.work_dir)))
      throw Failure("its WORKDIR lies in that of {} in {}, whose files it would change. Give it one of its own.",
                    branch_.job, branch_.run);
    if (attempt_files_.look_at(to)) attempt_files_.quarantine(to);
    return to;
  }

  // Tries the sealed path, and then the copy that the next chunk keeps of a restart that it overwrites.
  [[nodiscard]] bool copy_from_disk(const journal::FileRecord& file, const host::Path& to) const {
    for (const auto& from : {host::Path(file.path), host::Path(branch_.kept_dir) / file.sha256}) {
      if (host::stamp_of(from).value_or(host::FileStamp{.size = -1}).size != file.size) continue;
      host::copy_whole(from, to);
      std::filesystem::permissions(to, std::filesystem::perms::owner_write, std::filesystem::perm_options::add);
      if (transfer::sha256_of_files({to}, transfer::Reading::synced)[0] == file.sha256) return true;
      host::remove_file(to);
    }
    return false;
  }

  [[nodiscard]] std::pair<journal::Purged, std::string> archived(const journal::FileRecord& file) const {
    for (const auto& purged : record_.purged()) {
      if (const auto name = purged.name_of(file.path)) return {purged, *name};
    }
    throw Failure(
        "{}, which {} in {} has sealed, {}, and no archive has it. Branch from another job, or have it made again: "
        "stint rerun {} {}",
        file.path, branch_.job, branch_.run,
        host::stamp_of(file.path) ? "has changed"
        : record_.is_freed        ? "has been freed by SEAL.RETAIN"
                                  : "is gone",
        shell_quote(branch_.run), branch_.job);
  }

  const AttemptFiles& attempt_files_;
  const journal::Branch& branch_;
  const journal::JobRecord record_;
  const host::Path fetched_;
};

}  // namespace

void bring_branch(const AttemptFiles& attempt_files) {
  if (const auto& branch = attempt_files.order.decided.branch) Brancher(attempt_files, *branch).run();
}

}  // namespace stint::runner
