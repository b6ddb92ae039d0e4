#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.hpp"

// Files of this machine. Absence is an answer; any other error throws a Failure that names the file. No answer comes
// from the cache of an NFS client.
namespace stint::host {

using Path = std::filesystem::path;

enum class Durability {
  synced,  // Survives a power cut.
  cached   // For hints, whose loss costs only time.
};

// What tells a rewritten file from an untouched one without reading it.
struct FileStamp {
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t inode = 0;
  bool operator==(const FileStamp&) const = default;
};

std::optional<std::string> read_file(const Path& path);
// At most so many bytes from its end.
std::string read_end(const Path& path, std::int64_t most_bytes);
// The last lines of a file, reading only its last kTailBytes.
std::string read_tail(const Path& path, int lines);
inline constexpr std::int64_t kTailBytes = 16384;
std::string read_part(const Path& path, std::int64_t from, std::int64_t most_bytes);

// Readers see the old content or the new, never a part. Missing folders are made.
void write_file(const Path& path, std::string_view content, Durability durability = Durability::synced);
// The same, for a file that none but the user and the group may read.
void write_private_file(const Path& path, std::string_view content);
// The same, for the user alone.
void write_secret_file(const Path& path, std::string_view content);
// As write_file, but of several callers on any nodes only one gets true, and the file is never replaced.
bool create_file(const Path& path, std::string_view content);

// Returns where the content starts. Only one node may add to a file, since that is not atomic on NFS.
std::int64_t append_file(const Path& path, std::string_view content, Durability durability);
// `to` appears whole and synced, with the parts one after another. Returns their sizes.
std::vector<std::int64_t> join_files(const std::vector<Path>& parts, const Path& to);

void make_folder(const Path& path);
// If set, it is called before any folder is made, and may forbid that by throwing.
inline std::function<void()> before_making_folder;
void sync_folder(const Path& path);
// Sorted names, without those that start with a dot.
Strings list_folder(const Path& path);
void remove_file(const Path& path);
// It leaves one that is not empty.
void remove_empty_folder(const Path& path);
// A rename, which does nothing if `from` is gone.
void replace_file(const Path& from, const Path& to);

// Follows links. Empty unless the path leads to a regular file.
std::optional<FileStamp> stamp_of(const Path& path);
// The text of a symbolic link. Empty for anything else.
std::string link_of(const Path& path);
// Both, with one look at the file unless it is a link.
std::pair<std::optional<FileStamp>, std::string> stamp_and_link_of(const Path& path);
// When the file was made, where the file system keeps that.
std::optional<std::int64_t> birth_ns(const Path& path);

void make_link(const std::string& text, const Path& path);
// `to` appears whole and synced, or not at all.
void copy_whole(const Path& from, const Path& to);
// Works across file systems, and never replaces `to`: a name that is taken gets a number. Returns the name used.
Path move_aside(const Path& from, const Path& to);

}  // namespace stint::host
