#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "transfer/local_folder.hpp"
#include "transfer/remote_folders.hpp"
#include "transfer/rsync.hpp"

namespace stint::transfer {
namespace {

// rsync prints an odd byte as \#ooo, and does the same to a backslash that would look like one.
std::string unescape_listed(std::string_view text) {
  std::string name;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) == "\\#" && i + 5 <= text.size() && is_digits(text.substr(i + 2, 3))) {
      name += static_cast<char>(std::stoi(std::string(text.substr(i + 2, 3)), nullptr, 8));
      i += 4;
    } else {
      name += text[i];
    }
  }
  return name;
}

// From lines like "-rw-r--r--      1,234 2030/01/31 12:00:00 name".
std::map<std::string, Stamp> parse_listing(std::string_view output) {
  constexpr std::size_t kTimeLength = 19;
  std::map<std::string, Stamp> found;
  for (const std::string_view line : split(output, '\n')) {
    const auto fields = words(line);
    if (fields.size() < 4 || fields[0].size() != 10 || fields[2].size() != 10) continue;
    const auto time = line.find(fields[2]);
    const auto size = parse_integer(replace_all(fields[1], ",", ""));
    if (!size || time + kTimeLength + 1 >= line.size()) continue;
    const char type = line[0];
    Stamp stamp{.kind = type == '-'   ? Kind::file
                        : type == 'l' ? Kind::link
                        : type == 'd' ? Kind::folder
                                      : Kind::other,
                .size = *size};
    for (const char c : line.substr(1, 9)) stamp.mode = stamp.mode * 2 + (c == '-' ? 0 : 1);
    // The digits of the time will do, since it is only ever compared.
    for (const char c : line.substr(time, kTimeLength)) {
      if (c >= '0' && c <= '9') stamp.modified_ns = stamp.modified_ns * 10 + static_cast<unsigned>(c - '0');
    }
    found[unescape_listed(line.substr(time + kTimeLength + 1))] = stamp;
  }
  return found;
}

class RsyncOnlyFolder : public Folder {
 public:
  RsyncOnlyFolder(std::unique_ptr<Ssh> ssh, Location location)
      : Folder(Access::rsync_only, location), ssh_(std::move(ssh)), host_(std::move(location.host)) {
    set_path(plain(path()));
  }

  Ssh* ssh() override { return ssh_.get(); }

  // Versions of rrsync disagree on where a relative path starts, but all put their own top before a whole one.
  [[nodiscard]] std::string option_path(const std::string& name) const override {
    if (path().starts_with('/')) return below(path(), name);
    return ssh_->is_rrsync() ? '/' + below(path() == "." ? "" : path(), name) : name;
  }

  bool host_has_folder(const std::string& path) override {
    const auto name = std::string(trim(plain(path), "/"));
    return listing(top_of(path), {name})[name.empty() ? "." : name].kind == Kind::folder;
  }

  std::vector<Stamp> lineage() override { return {}; }
  std::optional<std::int64_t> free_bytes() override { return std::nullopt; }

  std::vector<Stamp> look(const Strings& names) override {
    if (names.empty()) return {};
    auto found = listing_inside(names);
    std::vector<Stamp> stamps;
    for (const auto& name : names) stamps.push_back(found[name]);
    return stamps;
  }

  void list(const Strings& folders, const std::function<void(std::string)>& on_name) override {
    Strings contents;
    for (const auto& folder : folders) contents.push_back(folder.empty() ? "" : folder + '/');
    for (const auto& [name, stamp] : listing_inside(contents)) {
      if (name != "." && std::ranges::find(folders, parent_of(name)) != folders.end()) on_name(name);
    }
  }

  std::vector<std::optional<Digest>> hash(const Strings& names, Reading /*reading*/) override {
    const Fetched copies(*this, names);
    return LocalFolder(copies.root()).hash(names, Reading::cached);
  }

  void make_folder(const std::string& name, Privacy privacy) override {
    const auto whole = below(trim(path(), "/"), name);
    const host::TemporaryFolder model;
    LocalFolder(model.path()).make_folder(whole, privacy);
    rsync_all({.from = model.path(), .to = top_of(path()), .ssh = ssh(), .names = {whole}, .options = {}});
  }

  void make_folders(const NewFolders& folders) override {
    const host::TemporaryFolder model;
    Strings names;
    for (const auto& [name, mode] : folders) {
      std::filesystem::create_directories(model.path() / parent_of(name));
      LocalFolder(model.path()).make_folders({{name, mode}});
      names.push_back(name);
    }
    if (!names.empty()) send(model.path(), names, {});
  }

  void touch(const std::string& name) override {
    const host::TemporaryFolder model;
    LocalFolder(model.path()).touch(name);
    send(model.path(), {name}, {"--ignore-times"});
  }

  void store(const std::string& name, const host::Path& file) override {
    const host::TemporaryFolder model;
    LocalFolder(model.path()).store(name, file);
    send(model.path(), {name}, {"--ignore-times", "--temp-dir=" + option_path(kOwnFolder)});
  }

  void move(const std::vector<Move>& /*moves*/) override { refuse(); }

  // rsync deletes by renaming if it is to keep a backup.
  void move_aside(const std::string& name, const std::string& suffix) override {
    Strings options{"--backup", "--backup-dir=" + option_path(kReplacedFolder)};
    if (!suffix.empty()) options.push_back("--suffix=" + suffix);
    send_absence({name}, options);
  }

  void discard(const Strings& names) override { send_absence(names, {"--force"}); }
  void sync() override {}

  std::vector<std::size_t> remove_unchanged(const Strings& /*names*/, const std::vector<Stamp>& /*stamps*/) override {
    refuse();
  }
  void remove_if_empty(const Strings& folders) override {
    for (const auto& name : folders) {
      if (names_in(*this, name).empty()) send_absence({name}, {});
    }
  }

 private:
  [[noreturn]] void refuse() const { throw Failure("{} has no shell, so its files cannot be moved or purged.", host_); }

  [[nodiscard]] std::string plain(const std::string& path) const {
    auto normal = (host::Path(path) / "").lexically_normal().parent_path().string();
    if (upper(normal).find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+,=@/") != std::string::npos ||
        normal.starts_with('-') || normal.starts_with("..")) {
      throw UserError("{} has no shell, so the path {} cannot be quoted. Use letters, digits and ._-/", host_, path);
    }
    return normal.empty() ? "." : normal;
  }

  [[nodiscard]] std::string top_of(const std::string& path) const {
    return host_ + (path.starts_with('/') ? ":" : ":.");
  }

  std::map<std::string, Stamp> listing(const std::string& folder, const Strings& names) {
    const auto result = rsync({.from = folder, .ssh = ssh(), .names = names, .options = {}});
    // A file that cannot be looked at must not pass for absent.
    for (const auto& line : words(result.err, "\n")) {
      if (line.starts_with("rsync: ") && !line.ends_with("(2)") && !line.ends_with("(20)"))
        throw Failure("cannot list {}: {}", folder, line);
    }
    return parse_listing(result.out);
  }

  std::map<std::string, Stamp> listing_inside(const Strings& names) {
    if (!exists_ && !host_has_folder(path())) return {};
    exists_ = true;
    return listing(address(), names);
  }

  void send(const host::Path& model, const Strings& names, const Strings& options) {
    rsync_all({.from = model, .to = address(), .ssh = ssh(), .names = names, .options = options});
  }

  void send_absence(const Strings& names, Strings options) {
    if (names.empty()) return;
    const host::TemporaryFolder model;
    for (const auto& name : names) std::filesystem::create_directories(model.path() / parent_of(name));
    options.emplace_back("--delete-missing-args");
    send(model.path(), names, options);
  }

  std::unique_ptr<Ssh> ssh_;
  std::string host_;
  std::atomic<bool> exists_ = false;
};

}  // namespace

std::unique_ptr<Folder> open_rsync_only_folder(std::unique_ptr<Ssh> ssh, Location location) {
  return std::make_unique<RsyncOnlyFolder>(std::move(ssh), std::move(location));
}

}  // namespace stint::transfer
