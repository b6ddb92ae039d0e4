#include <charconv>
#include <map>

#include "base/error.hpp"
#include "transfer/manifest.hpp"
#include "transfer/remote_folders.hpp"
#include "transfer/rsync.hpp"

namespace stint::transfer {
namespace {

constexpr const char* kStat = R"(stat --printf '%f %i %s %b %.9Y %.9Z %n\0' --)";
constexpr std::uint64_t kBillion = 1'000'000'000;

std::string argument(std::string_view name) { return shell_quote("./" + std::string(name)); }

// Lines that run a command on all of the names, each short enough for any system.
std::string for_all(std::string_view command, const Strings& names, std::string_view ending = "") {
  constexpr std::size_t kLongestLine = 60'000;
  std::string script;
  for (std::size_t i = 0; i < names.size();) {
    const auto start = script.size();
    script += command;
    while (i < names.size() && script.size() - start < kLongestLine) script.append(" ").append(argument(names[i++]));
    script.append(ending).append("\n");
  }
  return script;
}

void for_each_record(std::string_view output, const std::function<void(std::string_view)>& on_record) {
  for (auto end = output.find('\0'); end != std::string_view::npos; end = output.find('\0')) {
    on_record(output.substr(0, end));
    output.remove_prefix(end + 1);
  }
}

// Takes the fields of kStat off the record, and leaves the name.
Stamp take_stamp(std::string_view& record) {
  const auto take = [&](int base = 10) {
    if (record.starts_with('-')) record.remove_prefix(1);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(record.data(), record.data() + record.size(), value, base);
    if (error != std::errc() || end == record.data() + record.size())
      throw Failure("stat on the other host printed \"{}\". stint needs GNU coreutils there.", record);
    record.remove_prefix(static_cast<std::size_t>(end - record.data()) + 1);
    return value;
  };
  const auto take_time = [&] {
    const auto seconds = take();
    return seconds * kBillion + take();
  };
  const auto mode = static_cast<unsigned>(take(16));
  Stamp stamp{.kind = kind_of_mode(mode), .mode = mode & 07777U, .inode = take()};
  const auto size = take();
  stamp.size = static_cast<std::int64_t>(size);
  stamp.sparse = take() * 512 + 65536 < size;
  stamp.modified_ns = take_time();
  stamp.changed_ns = take_time();
  return stamp;
}

class ShellFolder : public Folder {
 public:
  ShellFolder(std::unique_ptr<Ssh> ssh, Location location)
      : Folder(Access::shell, std::move(location)), ssh_(std::move(ssh)) {
    auto real = ssh_->run(
        "command -v rsync >/dev/null || { echo 'rsync is not on the PATH there. Install it.' >&2; exit 1; }\n"
        "readlink -mn -- " +
            shell_quote(path()),
        "work");
    set_path(std::move(real));
    root_ = shell_quote(path());
  }

  Ssh* ssh() override { return ssh_.get(); }

  bool host_has_folder(const std::string& path) override {
    return !ssh_->run(fmt::format("[ ! -d {} ] || echo yes", shell_quote(path)), "look for a folder").empty();
  }

  std::vector<Stamp> lineage() override {
    std::string script;
    for (host::Path folder = path();; folder = folder.parent_path()) {
      script += fmt::format("{} {} || printf '\\0'\n", kStat, shell_quote(folder.string()));
      if (folder == folder.root_path()) break;
    }
    std::vector<Stamp> stamps;
    for_each_record(ssh_->run(script, "look at " + path()),
                    [&](std::string_view record) { stamps.push_back(record.empty() ? Stamp{} : take_stamp(record)); });
    return stamps;
  }

  std::optional<std::int64_t> free_bytes() override {
    const auto fields = words(ssh_->run(
        fmt::format(R"sh(d={}; until [ -d "$d/" ]; do d=${{d%/*}}; done; stat -f -c '%b %a %S' "$d/" || :)sh", root_),
        "ask for the free space"));
    if (fields.size() != 3 || fields[0] == "0") return std::nullopt;
    const auto blocks = parse_integer(fields[1]);
    const auto block_bytes = parse_integer(fields[2]).value_or(0);
    if (!blocks || block_bytes <= 0) return std::nullopt;
    return std::min(*blocks, INT64_MAX / block_bytes) * block_bytes;
  }

  std::vector<Stamp> look(const Strings& names) override {
    if (names.empty()) return {};
    // A file that cannot be looked at must not pass for absent.
    const auto script = fmt::format(
        "s() {{ {{ {} \"$@\" 2>&1 >&3 | while read -r l; do case $l in *': No such file or directory'|"
        "*': Not a directory') ;; *) printf '%s\\n' \"$l\" >&2; exit 1;; esac; done; }} 3>&1; }}\n{}",
        kStat, for_all("s", names, " || exit"));
    std::map<std::string, Stamp> found;
    for_each_record(read_inside(script, "look at files"), [&](std::string_view record) {
      const auto stamp = take_stamp(record);
      found.emplace(record.substr(2), stamp);
    });
    std::vector<Stamp> stamps;
    for (const auto& name : names) stamps.push_back(found[name]);
    return stamps;
  }

  void list(const Strings& folders, const std::function<void(std::string)>& on_name) override {
    const auto script =
        R"(l() { for d; do
             [ -d "$d" ] || continue
             [ -r "$d" ] && [ -x "$d" ] || { printf '%s: Permission denied\n' "$d" >&2; exit 1; }
             d=${d%/}
             for f in "$d"/* "$d"/.[!.]* "$d"/..?*; do if [ -e "$f" ] || [ -h "$f" ]; then printf '%s\0' "$f"; fi; done
           done; }
        )" +
        for_all("l", folders);
    for_each_record(read_inside(script, "list a folder"),
                    [&](std::string_view record) { on_name(std::string(record.substr(2))); });
  }

  std::vector<std::optional<Digest>> hash(const Strings& names, Reading reading) override {
    if (names.empty()) return {};
    // A link's line has its position for a name, after a slash, with which no file's name starts.
    const auto script = fmt::format(
        R"({}
           n=0 kind=$(stat -f -c %T .)
           h() {{
             for f; do
               if [ -h "$f" ]; then s=$(readlink -n "$f" | sha256sum); echo "${{s%% *}}  /$n"
               elif [ ! -f "$f" ]; then :
               elif [ "$kind" = {} ]; then
                 s=$(sync "$f" && dd if="$f" iflag=direct bs=8M 2>/dev/null | sha256sum) && echo "${{s%% *}}  /$n"
               else {}; set -- "$@" "$f"; fi
               shift; n=$((n + 1))
             done
             [ $# = 0 ] || sha256sum "$@" || [ $? = 1 ]
           }}
           {})",
        reading == Reading::cached ? "" : kSync, reading == Reading::from_disk ? "gpfs" : "none",
        reading == Reading::from_disk
            ? fmt::format(R"({} "$f" || exit; dd if="$f" iflag=nocache count=0 2>/dev/null)", kSyncSingly)
            : ":",
        hash_calls(names));
    const auto found = parse_manifest(read_inside(script, "hash files"), "sha256sum");
    std::vector<std::optional<Digest>> digests;
    for (const auto& name : names) {
      auto line = found.find(name);
      if (line == found.end()) line = found.find(fmt::format("/{}", digests.size()));
      digests.push_back(line == found.end() ? std::nullopt : parse_digest(line->second));
    }
    return digests;
  }

  void make_folder(const std::string& name, Privacy privacy) override {
    ssh_->run(fmt::format("mkdir -p {0} && {{ {1} {0} || :; }}", shell_quote(below(path(), name)),
                          privacy == Privacy::owner_only ? "chmod go-rwx" : ":"),
              "make a folder");
  }

  void make_folders(const NewFolders& folders) override {
    std::string script = "usual=$(umask)\n";
    for (auto next = folders.begin(); next != folders.end();) {
      const auto mode = next->second;
      Strings names;
      for (; next != folders.end() && next->second == mode; ++next) names.push_back(next->first);
      script += fmt::format("umask $(printf %o $((0$usual | 0{:o})))\n", ~mode & 077U);
      script += for_all("mkdir -p", names, " || exit");
    }
    if (!folders.empty()) run_inside(script, "make folders");
  }

  void touch(const std::string& name) override {
    run_inside(fmt::format("mkdir -p {} && touch {}", argument(parent_of(name)), argument(name)), "write " + name);
  }

  void store(const std::string& name, const host::Path& file) override {
    const auto draft = below(kOwnFolder, file.filename().string());
    rsync_all({.from = file.parent_path(), .to = address(kOwnFolder), .ssh = ssh(), .names = {file.filename()}});
    run_inside(
        fmt::format("[ -e {0} ] || exit 0\nmkdir -p {1} && sync {0} && mv -fT {0} {2} && {{ sync {1} || sync; }}",
                    argument(draft), argument(parent_of(name)), argument(name)),
        "write " + name);
  }

  void move(const std::vector<Move>& moves) override { move_after("", moves); }

  void move_in(const std::vector<Move>& moves) override {
    std::string script = R"sh(
      group() { if [ -g "$1" ]; then stat -c %g "$1"; else id -g; fi; }
      acl() { getfacl -cdnE "$1" 2>/dev/null; }
      inherit() {
        g=$(group "$1") a=$(acl "$1"); shift
        [ "$g$a" != "$(group "${1%/*}")$(acl "${1%/*}")" ] || return 0
        for f; do
          m=$(stat -c %a "$f"); chgrp -h "$g" "$f"
          [ -h "$f" ] || { if [ "$a" ]; then echo "$a" | setfacl --set-file=- "$f"; else setfacl -b "$f"; fi; chmod "$m" "$f"; }
        done 2>/dev/null
      }
    )sh";
    std::map<std::string_view, Strings> by_folder;
    for (const auto& [from, to] : moves) by_folder[parent_of(to)].push_back(from);
    for (const auto& [folder, names] : by_folder) script += for_all("inherit " + argument(folder), names);
    move_after(std::move(script), moves);
  }

  void move_after(std::string script, const std::vector<Move>& moves) {
    std::map<std::string_view, Strings> by_folder;
    for (const auto& [from, to] : moves) {
      if (leaf_of(from) == leaf_of(to)) {
        by_folder[parent_of(to)].push_back(from);
      } else {
        script += fmt::format("mv -nT {} {}\n", argument(from), argument(to));
      }
    }
    for (const auto& [folder, names] : by_folder) script += for_all("mv -nt " + argument(folder), names);
    // Versions of mv disagree on whether a name that is taken is an error. The caller looks at what has moved.
    if (!moves.empty()) run_inside(script + ":", "move files");
  }

  void discard(const Strings& names) override {
    if (!names.empty()) run_inside(for_all("rm -rf", names, " || exit"), "remove working files");
  }

  void sync() override { run_inside(kSync, "sync"); }

  std::set<std::string> files_being_written() override {
    // A link's own mode says how the file was opened.
    constexpr const char* kScript = R"sh(
      for p in /proc/[0-9]*/fd; do
        [ -r "$p" ] || continue
        readlink -z $(stat -c '%A %n' "$p"/* | while read -r mode link; do case $mode in l?w*) echo "$link"; esac; done)
      done 2>/dev/null; :)sh";
    std::set<std::string> files;
    for_each_record(ssh_->run(kScript, "look for open files"), [&](std::string_view file) { files.emplace(file); });
    return files;
  }

  std::vector<std::size_t> remove_unchanged(const Strings& names, const std::vector<Stamp>& stamps) override {
    auto script = enter_function() + R"sh(
      r() { if enter "$2" && [ "$(stat -c '%i %s %.9Z' "$3")" = "$4" ]; then rm -f "$3" || exit; else echo "$1"; fi; }
    )sh";
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto& stamp = stamps[i];
      script += fmt::format("r {} {} {} '{} {} {}.{:09}'\n", i, absolute_parent(names[i]), argument(leaf_of(names[i])),
                            stamp.inode, stamp.size, stamp.changed_ns / kBillion, stamp.changed_ns % kBillion);
    }
    std::vector<std::size_t> spared;
    for (const auto& word : words(run_inside(script, "purge"))) spared.push_back(std::stoul(word));
    return spared;
  }

  void remove_if_empty(const Strings& folders) override {
    auto script = enter_function();
    for (const auto& name : folders)
      script += fmt::format("enter {} && rmdir {}\n", absolute_parent(name), argument(leaf_of(name)));
    run_inside(script + ":", "remove empty folders");
  }

 private:
  static constexpr const char* kSync = "sync -f . || exit";
  // Elsewhere, as on Lustre, that returns before the servers have written anything.
  static constexpr const char* kSyncSingly =
      R"sh(case $kind in ext* | xfs | btrfs | tmpfs | overlay*) s=: ;; *) s=sync ;; esac; $s)sh";

  // Once inside a folder that is where it should be, no link can lead a command elsewhere.
  static std::string enter_function() { return "enter() { cd -P \"$1\" && [ \"$PWD\" = \"$1\" ]; }\n"; }
  [[nodiscard]] std::string absolute_parent(const std::string& name) const {
    return shell_quote(below(path(), parent_of(name)));
  }

  // In short runs, because h takes a time that grows with the square of its arguments.
  static std::string hash_calls(const Strings& names) {
    constexpr std::size_t kRun = 100;
    std::string script;
    for (std::size_t i = 0; i < names.size(); ++i) {
      script.append(i % kRun == 0 ? "h " : " ").append(argument(names[i]));
      if ((i + 1) % kRun == 0 || i + 1 == names.size()) script += " || exit\n";
    }
    return script;
  }

  std::string run_inside(const std::string& script, const std::string& purpose) {
    return ssh_->run(fmt::format("cd {} || exit\n{}", root_, script), fmt::format("{} in {}", purpose, path()));
  }

  std::string read_inside(const std::string& script, const std::string& purpose) {
    return ssh_->run(fmt::format("[ -d {0} ] || exit 0\ncd {0} || exit\n{1}", root_, script),
                     fmt::format("{} in {}", purpose, path()));
  }

  std::unique_ptr<Ssh> ssh_;
  std::string root_;
};

}  // namespace

std::unique_ptr<Folder> open_shell_folder(std::unique_ptr<Ssh> ssh, Location location) {
  return std::make_unique<ShellFolder>(std::move(ssh), std::move(location));
}

}  // namespace stint::transfer
