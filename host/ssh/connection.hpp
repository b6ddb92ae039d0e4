#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/time.hpp"
#include "spec/login.hpp"

namespace stint::ssh {

// The host's key is unknown or has changed. Trying again does no harm.
class Untrusted : public Failure {
 public:
  using Failure::Failure;
};

// The login was refused, or needs a person. Trying again could lock the account.
class Denied : public Failure {
 public:
  using Failure::Failure;
};

// It took no key, and was sent no password. Another host of the site may do better.
class NoKey : public Denied {
 public:
  using Denied::Denied;
};

// The input and output of a command on the other host. Neither call waits.
class Stream {
 public:
  virtual ~Stream() = default;
  // It becomes readable when there is news.
  [[nodiscard]] virtual int descriptor() const = 0;
  virtual std::size_t write_some(std::string_view bytes) = 0;
  // False at the end.
  virtual bool read_some(std::string& out, std::string& errors) = 0;
};

// A login. It and its streams belong to one thread.
class Connection {
 public:
  virtual ~Connection() = default;
  // Starts `sh`.
  virtual std::unique_ptr<Stream> open_shell(Time patience) = 0;

  bool has_needed_person = false;
};

// What the logins of one link share.
struct Attempt {
  std::string terminal;  // Empty if nobody may be asked.
  Time patience = 0;
  std::map<std::string, std::shared_ptr<void>>& unlocked_keys;  // By file, so that a passphrase is asked once.
  std::function<void(int socket)> on_socket;  // Before the first wait on it. Shutting it down ends any wait.
  const std::atomic<bool>& is_stopping;
};

// Through libssh. Throws one of the above, or a Failure if the host cannot be reached.
std::unique_ptr<Connection> log_in(const Login& login, const std::string& alias, const Attempt& attempt);
// Through an OpenSSH master connection that the user has opened. It never logs in itself.
std::unique_ptr<Connection> join_master(const Login& login, const std::string& alias);

}  // namespace stint::ssh
