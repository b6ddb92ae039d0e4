#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/time.hpp"
#include "engine/journal/layout.hpp"
#include "host/ticker.hpp"

namespace stint::journal {

struct LeaseRecord {
  std::string host;
  int pid = 0;
  std::int64_t start_ticks = 0;
  Time beat = 0;
  int beat_seconds = 0;
  bool is_brief = false;  // Held by a command that only catches up; worth waiting for.
  bool is_released = false;
  // Once the daemon has logged in everywhere, and needs no terminal: how long its log was then.
  std::int64_t ready_at_byte = -1;
};

// Another process has taken the lease over, so this one must write nothing more.
class LeaseLost : public UserError {
 public:
  using UserError::UserError;
};

// The right to write a campaign's database and to submit its jobs. Each holder makes the next numbered file, which
// only one can do, and rewrites it as a heartbeat. It needs neither flock nor equal clocks.
class Lease {
 public:
  // Throws if a daemon holds it. A holder on another host is watched until its heartbeat shows whether it lives.
  static std::unique_ptr<Lease> acquire(const Layout& layout, int beat_seconds);
  // Null unless the lease is known to be free.
  static std::unique_ptr<Lease> try_briefly(const Layout& layout);
  // The same, but a holder on another host is watched, unless `has_answered` shows sooner that it lives.
  static std::unique_ptr<Lease> try_patiently(const Layout& layout, const std::function<bool()>& has_answered);
  // The daemon that holds it, as far as can be told without waiting.
  static std::optional<LeaseRecord> daemon(const Layout& layout);

  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  void set_ready(std::int64_t log_bytes);
  // Throws LeaseLost if it is no longer ours.
  void confirm() const;
  // The same by the last heartbeat, and so without touching the disk.
  [[nodiscard]] bool is_known_lost() const { return is_lost_; }

 private:
  Lease(std::filesystem::path folder, std::int64_t number, LeaseRecord record);
  static std::unique_ptr<Lease> take(const Layout& layout, std::int64_t number, int beat_seconds, bool is_brief);
  void write(bool is_released);

  std::filesystem::path folder_;
  std::int64_t number_;
  std::mutex writing_;
  LeaseRecord record_;
  std::atomic<bool> is_lost_ = false;
  std::optional<host::Ticker> heartbeat_;
};

}  // namespace stint::journal
