#include "transfer/manifest.hpp"

#include <thread>

#include "host/machine.hpp"
#include "support/error.hpp"

namespace stint::transfer {
namespace {

constexpr std::size_t kHashLength = 64;

std::string unescape(std::string_view name) {
  std::string result;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool escaped = name[i] == '\\' && i + 1 < name.size();
    const char c = name[escaped ? ++i : i];
    result += !escaped ? c : c == 'n' ? '\n' : c == 'r' ? '\r' : c;
  }
  return result;
}

// A file, because flock may hold within one node only. Its holder needs a moment, so one that stays is a dead one's.
class ManifestLock {
 public:
  explicit ManifestLock(const host::Path& folder) : path_(folder / ".stint-lock") {
    using namespace std::chrono_literals;
    auto since = std::chrono::steady_clock::now();
    for (std::optional<std::string> holder; !host::create_file(path_, host::random_hex(16));) {
      if (auto current = host::read_file(path_); current != holder) {
        holder = std::move(current);
        since = std::chrono::steady_clock::now();
      }
      if (std::chrono::steady_clock::now() - since > 60s) host::remove_file(path_);
      std::this_thread::sleep_for(50ms);
    }
  }
  ManifestLock(const ManifestLock&) = delete;
  ManifestLock& operator=(const ManifestLock&) = delete;
  ~ManifestLock() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

 private:
  host::Path path_;
};

}  // namespace

std::string format_manifest(const Manifest& manifest) {
  std::string text;
  for (const auto& [name, hash] : manifest) {
    const auto escaped = replace_all(replace_all(replace_all(name, "\\", "\\\\"), "\n", "\\n"), "\r", "\\r");
    // sha256sum takes a bare - for its input.
    text += fmt::format("{}{}  {}\n", escaped == name ? "" : "\\", hash, name == "-" ? "./-" : escaped);
  }
  return text;
}

Manifest parse_manifest(std::string_view text, const host::Path& file) {
  Manifest manifest;
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    if (line.empty()) continue;
    const bool escaped = line.starts_with('\\');
    line.remove_prefix(escaped ? 1 : 0);
    if (line.find_first_not_of("0123456789abcdef") != kHashLength || line.size() < kHashLength + 3) {
      throw Failure("{}:{}: this is not a line of sha256sum's. Mend the manifest, or move it away.", file.string(),
                    number);
    }
    auto name = line.substr(kHashLength + 2);
    if (name.starts_with("./")) name.remove_prefix(2);
    manifest[escaped ? unescape(name) : std::string(name)] = line.substr(0, kHashLength);
  }
  return manifest;
}

void merge_into_manifest(const host::Path& folder, const Manifest& entries) {
  const auto file = folder / kManifestName;
  const ManifestLock lock(folder);
  auto manifest = parse_manifest(host::read_file(file).value_or(""), file);
  for (const auto& [name, hash] : entries) manifest[name] = hash;
  host::write_file(file, format_manifest(manifest));
}

}  // namespace stint::transfer
