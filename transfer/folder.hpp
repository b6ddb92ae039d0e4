#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/files.hpp"
#include "host/machine.hpp"
#include "transfer/digest.hpp"
#include "transfer/names.hpp"
#include "transfer/sha256.hpp"

namespace stint::transfer {

class Ssh;

// How many names are handled in one call, which bounds memory and round trips alike.
inline constexpr std::size_t kBatchSize = 4000;

enum class Kind : std::uint8_t { absent, file, link, folder, other };
Kind kind_of_mode(unsigned mode);

// What lstat says. Any write changes it, even one that puts the old time back.
struct Stamp {
  Kind kind = Kind::absent;
  bool sparse = false;
  unsigned mode = 0;
  std::uint64_t inode = 0;  // 0 where there is no shell, like changed_ns.
  std::int64_t size = 0;
  std::uint64_t modified_ns = 0;
  std::uint64_t changed_ns = 0;

  // A 64-bit hash of the stamp. The device is left out, since each node numbers its mounts in its own way.
  [[nodiscard]] std::uint64_t mark() const;
  [[nodiscard]] bool is_same_object(const Stamp& other) const { return inode != 0 && mark() == other.mark(); }
};

struct Location {
  std::string host;  // Empty for this machine.
  std::string path;
};
// As for rsync, a colon before the first slash ends the name of a host.
Location parse_location(const std::string& text);

struct Move {
  std::string from;
  std::string to;
};

// From a name to the mode that it gets, within the umask. Its owner may always write to it.
using NewFolders = std::map<std::string, unsigned>;

// A folder here or on another host, which need not exist yet. Several threads may use it at once.
class Folder {
 public:
  enum class Access { local, shell, rsync_only };
  enum class Privacy { usual, owner_only };

  Folder(Access access, Location location) : access_(access), location_(std::move(location)) {}
  virtual ~Folder() = default;

  [[nodiscard]] Access access() const { return access_; }
  [[nodiscard]] bool is_local() const { return access_ == Access::local; }
  [[nodiscard]] const std::string& path() const { return location_.path; }
  // For messages, and for rsync.
  [[nodiscard]] std::string address(std::string_view name = {}) const;
  // For an option such as --temp-dir of an rsync that sends to this folder.
  [[nodiscard]] virtual std::string option_path(const std::string& name) const { return below(path(), name); }
  [[nodiscard]] virtual Ssh* ssh() { return nullptr; }

  // Brings files to a folder here, unless they can be read where they are. What does not arrive is left out.
  [[nodiscard]] virtual bool must_fetch(const Strings& /*names*/) const { return !is_local(); }
  virtual void fetch(const Strings& names, const host::Path& into, std::int64_t bytes_per_second);

  // Whether there is a folder at this path of the same host.
  virtual bool host_has_folder(const std::string& path) = 0;
  // This folder, or an absent stamp, and then those above it. Empty where that cannot be known.
  virtual std::vector<Stamp> lineage() = 0;
  virtual std::optional<std::int64_t> free_bytes() = 0;

  virtual std::vector<Stamp> look(const Strings& names) = 0;
  Stamp look_at(const std::string& name) { return look({name})[0]; }
  // Gives the whole name of everything directly in these folders. One that is absent holds nothing.
  virtual void list(const Strings& folders, const std::function<void(std::string)>& on_name) = 0;
  // Of a file's content or a link's text. Nothing for one that cannot be read.
  virtual std::vector<std::optional<Digest>> hash(const Strings& names, Reading reading) = 0;

  virtual void make_folder(const std::string& name, Privacy privacy) = 0;
  // Leaves those that exist as they are. Parents must exist or be among them.
  virtual void make_folders(const NewFolders& folders) = 0;
  // Makes an empty file, or gives it a new time.
  virtual void touch(const std::string& name) = 0;
  // Readers see the old content or that of `file`, never a part.
  virtual void store(const std::string& name, const host::Path& file) = 0;
  // Never replaces anything, and passes over a move that it cannot make for that reason. Folders must exist.
  virtual void move(const std::vector<Move>& moves) = 0;
  // The same, and each file gets the group and default ACL that it would have got if it had been made in its new
  // folder.
  virtual void move_in(const std::vector<Move>& moves) { move(moves); }
  // To the same name, with a suffix, in the folder of replaced files.
  virtual void move_aside(const std::string& name, const std::string& suffix);
  // With all that they hold. Only for what stint itself made.
  virtual void discard(const Strings& names) = 0;
  virtual void sync() = 0;

  // The whole paths of the files that processes on its host have open for writing. Other nodes' do not show.
  virtual std::set<std::string> files_being_written() { return {}; }
  // Deletes each file that still has its stamp, through no link. Returns the positions of those that it spared.
  virtual std::vector<std::size_t> remove_unchanged(const Strings& names, const std::vector<Stamp>& stamps) = 0;
  virtual void remove_if_empty(const Strings& folders) = 0;

 protected:
  void set_path(std::string path) { location_.path = std::move(path); }

 private:
  Access access_;
  Location location_;
};

// Logs in if it is remote.
std::unique_ptr<Folder> open_folder(const std::string& location, const std::string& ssh_config = {},
                                    bool only_master = false);

// Also if it is the same folder, and under any name. A host with no shell cannot tell.
bool lies_inside(Folder& inner, Folder& outer);

// Visits all that is below `top`, parents first, and follows no link. A folder is entered if `visit` returns true.
void walk(Folder& folder, const std::string& top, const std::function<bool(const std::string&, const Stamp&)>& visit);
// Sorted whole names.
Strings names_in(Folder& folder, const std::string& name);

// Makes files readable on this machine: where they are, or as temporary copies.
class Fetched {
 public:
  Fetched(Folder& folder, const Strings& names, std::int64_t bytes_per_second = 0);
  [[nodiscard]] const host::Path& root() const { return root_; }

 private:
  std::optional<host::TemporaryFolder> copies_;
  host::Path root_;
};

}  // namespace stint::transfer
