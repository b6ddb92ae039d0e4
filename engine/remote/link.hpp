#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "host/descriptor.hpp"
#include "host/remote.hpp"
#include "host/ssh/connection.hpp"

namespace stint::remote {

struct LinkOptions {
  Login login;
  host::Path runner;      // On this machine.
  host::Path far_runner;  // Where it belongs there.
  host::Path far_root;
  std::string terminal;  // For the first login only. Empty if nobody is there.
  Time patience = 0;     // For each step of a login, and for a silent peer.
};

struct Trouble {
  enum class Kind {
    passing,
    setup,  // The user has something to mend. It is tried again, since that does no harm.
    person  // It is not tried again.
  };
  Kind kind = Kind::passing;
  std::string why;
};

// One lasting session with the runner on a cluster's login node. A thread of its own logs in, and again after a drop.
class Link {
 public:
  struct Event {
    int session = 0;
    std::optional<Trouble> trouble;  // The session has ended, or could not begin.
    std::string host;                // The session has begun, on this host.
    bool has_needed_person = false;
    bool has_unlocked_key = false;
    Json message;
  };

  explicit Link(LinkOptions options);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  // It is dropped if that session is over.
  void send(int session, Json message);
  std::optional<Event> next_event(Time patience);
  void restart_session();

 private:
  void keep_up();
  void log_in();
  void serve(ssh::Stream& stream);
  bool hear(const Json& message);
  void post(Event event);
  void wake();
  void pause(Time span);

  LinkOptions options_;
  host::Pipe wake_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> must_restart_ = false;

  std::mutex mutex_;  // For the next five.
  std::condition_variable has_event_;
  std::deque<Event> events_;
  std::string outgoing_;
  int session_ = 0;
  host::Descriptor socket_;

  // The thread's own.
  std::map<std::string, std::shared_ptr<void>> unlocked_keys_;
  std::unique_ptr<ssh::Connection> connection_;
  std::size_t host_ = 0;
  int sessions_ = 0;
  bool has_served_ = false;  // In the last session.
  std::set<std::size_t> refusing_hosts_;
  std::thread thread_;
};

}  // namespace stint::remote
