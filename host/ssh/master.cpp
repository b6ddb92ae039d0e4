#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "host/command.hpp"
#include "host/master_only.hpp"
#include "host/ssh/connection.hpp"
#include "host/ssh/settings.hpp"

namespace stint::ssh {
namespace {

class CommandStream : public Stream {
 public:
  explicit CommandStream(Strings argv) : command_({.argv = std::move(argv)}) {}

  [[nodiscard]] int descriptor() const override { return command_.socket(); }

  std::size_t write_some(std::string_view bytes) override {
    return static_cast<std::size_t>(
        std::max<ssize_t>(::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT), 0));
  }

  bool read_some(std::string& out, std::string& errors) override {
    std::array<char, 65536> buffer{};
    const auto count = ::recv(descriptor(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    const bool goes_on = count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
    if (count > 0) out.append(buffer.data(), static_cast<std::size_t>(count));
    errors += command_.errors();
    return goes_on;
  }

 private:
  host::ConnectedCommand command_;
};

class Master : public Connection {
 public:
  Master(const Login& login, std::string alias) : ssh_(ssh_command(login)), alias_(std::move(alias)) { check(); }

  std::unique_ptr<Stream> open_shell(Time /*patience*/) override {
    check();
    auto argv = with(host::master_only_options(ssh_, alias_));
    argv.insert(argv.end(), {"-T", "-x", "-oClearAllForwardings=yes", "-oRemoteCommand=none", "--", alias_, "sh"});
    return std::make_unique<CommandStream>(std::move(argv));
  }

 private:
  void check() const {
    if (!host::run_command({.argv = with({"-O", "check", "--", alias_}), .deadline = std::chrono::seconds(5)}).ok())
      throw Failure("there is no master connection to {}. Open one with: {}", alias_,
                    join(with({"-fNM", alias_}), " "));
  }

  [[nodiscard]] Strings with(const Strings& more) const {
    auto argv = ssh_;
    argv.insert(argv.end(), more.begin(), more.end());
    return argv;
  }

  Strings ssh_;
  std::string alias_;
};

}  // namespace

std::unique_ptr<Connection> join_master(const Login& login, const std::string& alias) {
  return std::make_unique<Master>(login, alias);
}

}  // namespace stint::ssh
