#include "tests/simulation/world.hpp"

#include "base/names.hpp"
#include "host/descriptor.hpp"

namespace stint::simulation {

World::World(std::uint64_t seed, Broken broken_part, bool is_traced)
    : timeline(seed), broken(broken_part), is_traced_(is_traced) {
  for (std::size_t kind = 0; kind < std::size(kFaultNames); ++kind) {
    if (timeline.one_in(3))
      allowed_[static_cast<Fault>(kind)] = kind == index_of(Fault::daemon_killed) ? 6
                                           : kind == index_of(Fault::disk_full)   ? 1
                                                                                  : 2;
  }
  // A purge comes after weeks, when the second copy has long been on the disk.
  if (allows(Fault::disk_full) || allows(Fault::unsynced_writes_lost)) allowed_.erase(Fault::scratch_purge);
}

bool World::strikes(Fault fault, std::int64_t one_in) {
  if (forced_.erase(fault) == 0) {
    const auto left = allowed_.find(fault);
    if (left == allowed_.end() || left->second == 0 || !timeline.one_in(one_in)) return false;
    --left->second;
  }
  ++faults[fault];
  trace(fmt::format("FAULT {}", kFaultNames[index_of(fault)]));
  return true;
}

void World::violate(const std::string& what) {
  trace("VIOLATION " + what);
  if (violation.empty()) violation = what;
}

void World::trace(const std::string& what) const {
  if (is_traced_)
    fmt::print("{:9.3f} {}\n", static_cast<double>(timeline.now() % (1'000'000 * kSecond)) / kSecond, what);
}

void World::write(const std::string& path, std::string content, bool is_synced) {
  if (timeline.now() < disk_full_until)
    throw host::SystemFailure(Failure("cannot write {}: No space left on device", path), ENOSPC);
  files[path] = {std::move(content), timeline.now() * 1'000'000 + ++versions_ % 999'999 + 1, is_synced};
}

void World::lose_unsynced_writes() {
  for (auto file = files.begin(); file != files.end();) {
    const bool is_lost =
        !file->second.is_synced && timeline.now() - file->second.modified_ns / 1'000'000 < 30 * kSecond;
    if (is_lost) file->second.content.clear();
    file = is_lost && timeline.one_in(2) ? files.erase(file) : std::next(file);
  }
}

const World::File* World::find(const std::string& path) const {
  const auto found = files.find(path);
  return found == files.end() ? nullptr : &found->second;
}

void World::pause() {
  if (timeline.is_in_process()) timeline.sleep(timeline.between(1, timeline.one_in(30) ? 400 : 8));
}

host::CommandResult SimulatedHost::run_command(const host::Command& command) {
  world_.pause();
  auto result = world_.slurm(command);
  world_.pause();
  return result;
}

std::optional<std::string> SimulatedHost::content_of(const host::Path& path) {
  const auto* file = client_.can_open(path) ? world_.find(path) : nullptr;
  return file != nullptr ? std::optional(file->content) : std::nullopt;
}

void SimulatedHost::note_own_change(const host::Path& path) {
  if (!listings_.empty()) listings_.erase(path.parent_path());
  client_.forget(path);
}

std::optional<std::string> SimulatedHost::read_file(const host::Path& path) {
  world_.pause();
  client_.renew(path);
  return content_of(path);
}

std::optional<std::string> SimulatedHost::read_plainly(const host::Path& path) {
  world_.pause();
  return content_of(path);
}

void SimulatedHost::write_file(const host::Path& path, std::string_view content, host::Durability durability) {
  world_.pause();
  if (world_.before_write) world_.before_write(path, content);
  note_own_change(path);
  world_.write(path, std::string(content), durability == host::Durability::synced);
}

bool SimulatedHost::create_file(const host::Path& path, std::string_view content) {
  world_.pause();
  if (world_.before_write) world_.before_write(path, content);
  note_own_change(path);
  const bool is_exclusive = world_.broken != Broken::claim || !contains(content, R"("entry":"claimed")");
  if (is_exclusive && world_.find(path) != nullptr) return false;
  world_.write(path, std::string(content));
  if (world_.on_link) world_.on_link(path, content);
  return true;
}

// Closing the file sends it to the server, so no crash of that takes it back.
std::int64_t SimulatedHost::append_file(const host::Path& path, std::string_view content,
                                        host::Durability /*durability*/) {
  world_.pause();
  if (world_.before_write) world_.before_write(path, content);
  note_own_change(path);
  const auto before = world_.find(path) != nullptr ? world_.find(path)->content : "";
  world_.write(path, before + std::string(content));
  if (world_.on_append) world_.on_append(path, content);
  return std::ssize(before);
}

Strings SimulatedHost::list_folder(const host::Path& path) {
  world_.pause();
  constexpr Time kCachedFor = 3 * kSecond;
  const Time now = world_.timeline.now();
  if (world_.strikes(Fault::stale_listing, 40)) is_stale_until_ = now + 60 * kSecond;
  if (const auto cached = listings_.find(path); cached != listings_.end() && now < cached->second.first + kCachedFor)
    return cached->second.second;
  const auto prefix = path.native() + "/";
  std::set<std::string> names;
  for (auto file = world_.files.lower_bound(prefix); file != world_.files.end() && file->first.starts_with(prefix);
       ++file) {
    names.insert(file->first.substr(prefix.size(), file->first.find('/', prefix.size()) - prefix.size()));
  }
  if (now < is_stale_until_) listings_[path] = {now, {names.begin(), names.end()}};
  return {names.begin(), names.end()};
}

void SimulatedHost::remove_file(const host::Path& path) {
  world_.pause();
  if (world_.before_removal) world_.before_removal(path);
  note_own_change(path);
  world_.files.erase(path);
}

host::Path SimulatedHost::move_aside(const host::Path& from, const host::Path& to) {
  world_.pause();
  if (world_.unwritable.contains(from.parent_path())) throw Failure("cannot move {}: Permission denied", from.string());
  auto file = world_.files.extract(from);
  if (!file) throw Failure("cannot move {}", from.string());
  world_.files[to] = file.mapped();
  client_.forget(from);
  client_.forget(to);
  return to;
}

std::string SimulatedHost::random_hex(int digits) {
  return fmt::format("{:0{}x}", world_.timeline.between(0, (std::int64_t{1} << (4 * digits)) - 1), digits);
}

std::optional<host::FileStamp> SimulatedHost::stamp_of(const host::Path& path) {
  world_.pause();
  if (world_.broken == Broken::fence && contains(path.native(), "/closed/") && is_worker) return std::nullopt;
  client_.renew(path);
  return client_.stamp_of(path);
}

}  // namespace stint::simulation
