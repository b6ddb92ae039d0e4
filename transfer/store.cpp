#include "transfer/store.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "host/command.hpp"
#include "transfer/catalog.hpp"
#include "transfer/lock.hpp"
#include "transfer/manifest.hpp"
#include "transfer/names.hpp"

namespace stint::transfer {
namespace {

constexpr std::int64_t kUsualTimeout = std::int64_t{12} * 3600;  // A recall from tape can wait for hours.
constexpr int kMostTries = 3;

host::Path lists_of(const std::string& name, const Via& via) {
  auto folder = host::Path(via.lists) / sha256_of_text(via.get + '\0' + name).substr(0, 16);
  host::make_folder(folder / kBundleFolder);
  return folder;
}

std::optional<Digest> digest_of_file(const host::Path& file) {
  return LocalFolder(file.parent_path()).hash({file.filename()}, Reading::cached)[0];
}

}  // namespace

void check_store(const std::string& name, const Via& via) {
  if (via.get.empty()) throw UserError("a store needs a command that gets a file from it. Add --get.");
  if (name.empty() || name.starts_with('-'))
    throw UserError("\"{}\" is no name for an archive in a store. Write one such as exp/fc0.", name);
}

Store::Store(std::string name, Via via)
    : LocalFolder(lists_of(name, via)), name_(std::move(name)), via_(std::move(via)) {}

std::string Store::last_error() {
  const std::scoped_lock lock(mutex_);
  return last_error_;
}

std::optional<std::string> Store::run(std::string_view key, const std::string& command, const Strings& arguments) {
  const auto seconds = via_.timeout_seconds > 0 ? via_.timeout_seconds : kUsualTimeout;
  Strings argv{"/bin/bash", "-e", "-o", "pipefail", "-c", command, "stint"};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  auto result = host::run_command({.argv = argv, .deadline = std::chrono::seconds(seconds)});
  if (result.timed_out) {
    throw Failure(
        "the store's {} command has not ended within {}, for {}. Nothing was purged. Try again, or raise VIA.TIMEOUT "
        "or --timeout.",
        key, spoken_duration(seconds * kSecond), join(arguments, " and "));
  }
  if (result.ok()) return std::move(result.out);
  const std::scoped_lock lock(mutex_);
  last_error_ = fmt::format("Its {} command exited with status {}: {:.500}", key, result.status,
                            printable(last_lines(trim(result.err), 3)));
  return std::nullopt;
}

bool Store::get(const std::string& name, const host::Path& file) {
  host::make_folder(file.parent_path());
  // rclone exits 0 for a name that an object store lacks.
  if (run("GET", via_.get, {below(name_, name), file}) && host::stamp_of(file)) return true;
  host::remove_file(file);
  return false;
}

bool Store::must_fetch(const Strings& names) const {
  return std::ranges::any_of(names, [](const std::string& name) { return bundle_named(name).has_value(); });
}

void Store::fetch(const Strings& names, const host::Path& into, std::int64_t /*bytes_per_second*/) {
  for (const auto& name : names) get(name, into / name);
}

std::optional<Digest> Store::read_back(const std::string& name) {
  const host::TemporaryFolder copies;
  return get(name, copies.path() / name) ? digest_of_file(copies.path() / name) : std::nullopt;
}

std::optional<Digest> Store::stored_digest(const std::string& name) {
  // Small files are always fetched, so that no purge rests on a GET that has never worked.
  if (via_.sha256.empty() || !bundle_named(name)) return read_back(name);
  for (const auto& word : words(run("SHA256", via_.sha256, {below(name_, name)}).value_or(""))) {
    if (const auto digest = parse_digest(lower(word))) return digest;
  }
  return std::nullopt;
}

void Store::put_proven(const host::Path& file, const std::string& name, const Digest& digest) {
  std::optional<Digest> found;
  for (int tries = 0; tries < kMostTries; ++tries) {
    found = run("PUT", via_.put, {file, below(name_, name)}) ? stored_digest(name) : std::nullopt;
    if (found == digest) return;
  }
  throw Failure("the store {} {}, after {} tries. Nothing was purged. Check its commands, and run this again. {}",
                found ? "gives other bytes back for" : "does not have", below(name_, name), kMostTries, last_error());
}

Store::Lines Store::stored_lines(int tries) {
  const host::TemporaryFolder copies;
  LocalFolder folder(copies.path());
  Lines lines;
  while (!get(kManifestName, copies.path() / kManifestName)) {
    if (--tries == 0) return lines;
  }
  try {
    read_manifest(folder, kManifestName,
                  [&](const std::string& name, const Digest& digest) { lines.emplace_back(name, digest); });
  } catch (const Failure&) {
    // Assume that a PUT was cut short, and go by the local copy.
    if (look_at(kManifestName).kind == Kind::file) return {};
    throw Failure("{} in the store is damaged. Write it anew with sha256sum over the bundles, oldest first.",
                  below(name_, kManifestName));
  }
  return lines;
}

// The store's lines first, since another machine may have added to them.
Store::Lines Store::merge(Lines lines, const Bundle* newest) {
  std::set<std::string> known;
  for (const auto& line : lines) known.insert(line.first);
  read_manifest(*this, kManifestName, [&](const std::string& name, const Digest& digest) {
    if (!known.contains(name)) lines.emplace_back(name, digest);
  });
  if (newest != nullptr) {
    std::erase_if(lines, [&](const auto& line) { return line.first.starts_with(newest->stem); });
    lines.insert(lines.end(),
                 {{newest->tar(), newest->digest}, {newest->index(), newest->index_digest.value_or(Digest{})}});
  }
  std::string text;
  for (const auto& [name, digest] : lines) text += manifest_line(name, digest);
  if (!text.empty()) host::write_file(address(kManifestName), text);
  return lines;
}

bool Store::fetch_lists() {
  const Lock lock(*this, kManifestLock);
  const auto stored = stored_lines(1);
  for (const auto& [name, digest] : merge(stored, nullptr)) {
    if (parent_of(name) != kBundleFolder || bundle_named(name) || hash({name}, Reading::cached)[0] == digest) continue;
    const host::TemporaryFolder copies;
    if (get(name, copies.path() / name)) store(name, copies.path() / name);
  }
  return !stored.empty();
}

void Store::publish(const Bundle* newest) {
  Lock lock(*this, kManifestLock);
  // No command tells a name that is absent from a GET that has failed, and a PUT would replace the list.
  const auto stored = stored_lines(kMostTries);
  if (merge(stored, newest) == stored) return;
  lock.confirm();
  put_proven(address(kManifestName), kManifestName, digest_of_file(address(kManifestName)).value_or(Digest{}));
}

void Store::add(const Bundle& bundle, const host::Path& tar) {
  // A sound copy may be the only one of files that were purged, so it is never put again.
  if (stored_digest(bundle.tar()) != bundle.digest) put_proven(tar, bundle.tar(), bundle.digest);
  put_proven(address(bundle.index()), bundle.index(), bundle.index_digest.value_or(Digest{}));
  publish(&bundle);
}

std::unique_ptr<Folder> open_archive(const std::string& location, const std::string& ssh_config, const Via& via) {
  if (via.empty()) {
    auto folder = open_folder(location, ssh_config);
    require_archive(*folder);
    return folder;
  }
  check_store(location, via);
  auto store = std::make_unique<Store>(location, via);
  if (!store->fetch_lists() && store->look_at(kManifestName).kind == Kind::absent)
    throw Failure("the store gives no {}. Check that name, and the command. {}", below(location, kManifestName),
                  store->last_error());
  return store;
}

}  // namespace stint::transfer
