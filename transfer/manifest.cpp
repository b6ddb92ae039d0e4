#include "transfer/manifest.hpp"

#include "base/error.hpp"
#include "transfer/lines.hpp"
#include "transfer/lock.hpp"

namespace stint::transfer {
namespace {

constexpr std::size_t kHashLength = 64;

std::pair<std::string, Digest> parse_line(std::string_view line, const std::string& file, std::int64_t number) {
  const bool escaped = line.starts_with('\\');
  line.remove_prefix(escaped ? 1 : 0);
  const auto digest = parse_digest(line.substr(0, kHashLength));
  if (!digest || line.size() < kHashLength + 3 || line[kHashLength] != ' ')
    throw Failure("{}:{}: this is not a line of sha256sum's. Mend the manifest, or move it away.", file, number);
  auto name = line.substr(kHashLength + 2);
  if (name.starts_with("./")) name.remove_prefix(2);
  return {escaped ? unescape_name(name) : std::string(name), *digest};
}

}  // namespace

std::string manifest_line(std::string_view name, const Digest& digest) {
  const auto escaped = escape_name(name);
  // sha256sum takes a bare - for its input.
  return fmt::format("{}{}  {}\n", escaped == name ? "" : "\\", to_hex(digest), name == "-" ? "./-" : escaped);
}

Manifest parse_manifest(std::string_view text, const host::Path& file) {
  Manifest manifest;
  std::int64_t number = 0;
  for (const auto& line : split(text, '\n')) {
    ++number;
    if (line.empty()) continue;
    const auto [name, digest] = parse_line(line, file.native(), number);
    manifest[name] = to_hex(digest);
  }
  return manifest;
}

bool read_manifest(Folder& folder, const std::string& name,
                   const std::function<void(const std::string&, const Digest&)>& on_file) {
  if (folder.look_at(name).kind == Kind::absent) return false;
  const Fetched copy(folder, {name});
  const auto address = folder.address(name);
  std::int64_t number = 0;
  for_each_line(copy.root() / name, [&](std::string_view line) {
    ++number;
    if (line.empty()) return;
    const auto [file, digest] = parse_line(line, address, number);
    if (!stays_inside(file))
      throw Failure("{}:{}: this name leads outside the archive. Mend the manifest.", address, number);
    on_file(file, digest);
  });
  return true;
}

void rewrite_manifest(Folder& folder, const std::string& name, Lock& lock,
                      const std::function<bool(const std::string&)>& keep, const std::function<void(Draft&)>& add) {
  Draft draft;
  const bool existed = read_manifest(folder, name, [&](const std::string& file, const Digest& digest) {
    if (keep(file)) draft.add(manifest_line(file, digest));
  });
  add(draft);
  lock.confirm();
  if (!draft.empty()) {
    draft.store_proven(folder, name);
  } else if (existed) {
    folder.discard({name});  // sha256sum refuses an empty one.
  }
}

}  // namespace stint::transfer
