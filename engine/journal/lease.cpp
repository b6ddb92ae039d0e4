#include "engine/journal/lease.hpp"

#include <unistd.h>

#include <thread>

#include "engine/journal/codec.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"
#include "host/process.hpp"

namespace stint::journal {
namespace {

using namespace std::chrono_literals;

constexpr int kMissedBeats = 3;
constexpr int kBriefBeatSeconds = 2;

std::int64_t newest_number(const host::Path& folder) {
  std::int64_t newest = 0;
  for (const auto& name : host::list_folder(folder)) newest = std::max(newest, parse_integer(name).value_or(0));
  return newest;
}

// A purge takes files and leaves their folders.
bool is_newest(const host::Path& folder, std::int64_t number) {
  const auto newest = newest_number(folder);
  return newest == number || (newest == 0 && std::filesystem::is_directory(folder));
}

struct Holder {
  std::int64_t number = 0;
  LeaseRecord record{.is_released = true};

  [[nodiscard]] bool is_here() const { return record.host == host::host_name(); }
  [[nodiscard]] bool is_known_gone() const {
    return record.is_released || (is_here() && !host::is_alive({record.pid, record.start_ticks}));
  }
};

Holder read_holder(const host::Path& folder) {
  for (;;) {
    const auto number = newest_number(folder);
    const auto file = folder / std::to_string(number);
    if (number == 0) return {};
    const auto text = host::read_file(file);
    if (!text) continue;                 // Its successor has just tidied it away.
    if (text->empty()) return {number};  // Its host crashed while writing it.
    return {number, decode<LeaseRecord>(*text, file)};
  }
}

bool changes_within_beats(const host::Path& folder, const Holder& holder,
                          const std::function<bool()>& has_answered = {}) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(kMissedBeats * holder.record.beat_seconds);
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(200ms);
    const auto later = read_holder(folder);
    if (later.number != holder.number || later.record.beat != holder.record.beat || (has_answered && has_answered()))
      return true;
  }
  return false;
}

}  // namespace

Lease::Lease(std::filesystem::path folder, std::int64_t number, LeaseRecord record)
    : folder_(std::move(folder)), number_(number), record_(std::move(record)) {
  heartbeat_.emplace(std::chrono::seconds(record_.beat_seconds), [this] { write(false); });
}

Lease::~Lease() {
  heartbeat_.reset();
  try {
    write(true);
  } catch (const std::exception&) {
    return;  // It then ends as a dead holder's does.
  }
}

void Lease::set_ready(std::int64_t log_bytes) {
  {
    const std::scoped_lock lock(writing_);
    record_.ready_at_byte = log_bytes;
  }
  try {
    write(false);
  } catch (const Failure&) {
    return;  // The disk is full, and a later heartbeat says it.
  }
}

void Lease::write(bool is_released) {
  const std::scoped_lock lock(writing_);
  auto record = record_;
  record.beat = host::now();
  record.is_released = is_released;
  is_lost_ = !is_newest(folder_, number_);
  if (!is_lost_) host::write_file(folder_ / std::to_string(number_), encode(record), host::Durability::cached);
}

void Lease::confirm() const {
  if (!is_newest(folder_, number_)) throw LeaseLost("another daemon has taken this campaign over, so this one stops.");
}

std::unique_ptr<Lease> Lease::take(const Layout& layout, std::int64_t number, int beat_seconds, bool is_brief) {
  const auto self = host::live_process(::getpid()).value_or(host::Process{::getpid()});
  const LeaseRecord record{host::host_name(), self.pid, self.start_ticks, host::now(), beat_seconds, is_brief};
  const auto folder = layout.lease();
  // A slow contender can make a number that has been tidied away, hence the second look.
  if (!host::create_file(folder / std::to_string(number), encode(record)) || newest_number(folder) != number)
    return nullptr;
  for (const auto& name : host::list_folder(folder)) {
    if (parse_integer(name) < number) host::remove_file(folder / name);
  }
  return std::unique_ptr<Lease>(new Lease(folder, number, record));
}

std::unique_ptr<Lease> Lease::acquire(const Layout& layout, int beat_seconds) {
  const auto folder = layout.lease();
  for (;; std::this_thread::sleep_for(20ms)) {
    const auto holder = read_holder(folder);
    if (holder.is_known_gone() || (!holder.is_here() && !changes_within_beats(folder, holder))) {
      if (auto lease = take(layout, holder.number + 1, beat_seconds, false)) return lease;
    } else if (const auto live = read_holder(folder); !live.record.is_brief && !live.is_known_gone()) {
      throw UserError("{} is being run by process {} on {}. Watch it with `stint status`, or end that process first.",
                      layout.root.string(), live.record.pid, live.record.host);
    }
  }
}

std::unique_ptr<Lease> Lease::try_briefly(const Layout& layout) {
  const auto holder = read_holder(layout.lease());
  return holder.is_known_gone() ? take(layout, holder.number + 1, kBriefBeatSeconds, true) : nullptr;
}

std::unique_ptr<Lease> Lease::try_patiently(const Layout& layout, const std::function<bool()>& has_answered) {
  const auto holder = read_holder(layout.lease());
  const bool is_gone =
      holder.is_known_gone() || (!holder.is_here() && !changes_within_beats(layout.lease(), holder, has_answered));
  return is_gone ? take(layout, holder.number + 1, kBriefBeatSeconds, true) : nullptr;
}

std::optional<LeaseRecord> Lease::daemon(const Layout& layout) {
  constexpr Time kClockSkew = 60 * kSecond;
  const auto holder = read_holder(layout.lease());
  const bool is_stale =
      host::now() - holder.record.beat > Time{kMissedBeats} * holder.record.beat_seconds * kSecond + kClockSkew;
  if (holder.is_known_gone() || holder.record.is_brief || (!holder.is_here() && is_stale)) return std::nullopt;
  return holder.record;
}

}  // namespace stint::journal
