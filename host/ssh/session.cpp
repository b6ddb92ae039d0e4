#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "host/command.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"
#include "host/questions.hpp"
#include "host/ssh/authentication.hpp"
#include "host/ssh/host_keys.hpp"

namespace stint::ssh {
namespace {

host::Descriptor connect_to(const Settings& settings, const Attempt& attempt) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(settings.host.c_str(), settings.port.c_str(), &hints, &first); error != 0)
    throw Failure("{}: {}", settings.host, ::gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  int error = 0;
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    host::Descriptor socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    error = ::connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    pollfd ready{socket.get(), POLLOUT, 0};
    for (const auto until = host::now() + attempt.patience; error == EINPROGRESS;) {
      socklen_t size = sizeof error;
      if (::poll(&ready, 1, 100) > 0) ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      if (error == EINPROGRESS && (host::now() > until || attempt.is_stopping)) error = ETIMEDOUT;
    }
    const int on = 1;
    if (error == 0 && ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0) return socket;
  }
  throw Failure("{} port {}: {}", settings.host, settings.port, std::generic_category().message(error));
}

class Channel : public Stream {
 public:
  Channel(ssh_session session, int socket)
      : session_(session), socket_(socket), channel_(libssh().ssh_channel_new(session), libssh().ssh_channel_free) {
    if (!channel_ || libssh().ssh_channel_open_session(channel_.get()) != SSH_OK ||
        libssh().ssh_channel_request_exec(channel_.get(), "sh") != SSH_OK)
      throw Failure("it does not start a shell: {}", libssh().ssh_get_error(session));
  }

  [[nodiscard]] int descriptor() const override { return socket_; }

  std::size_t write_some(std::string_view bytes) override {
    // Within the window and the socket's room, libssh does not wait.
    constexpr std::size_t kMostAtOnce = 16384;
    const auto size =
        std::min({bytes.size(), kMostAtOnce, std::size_t{libssh().ssh_channel_window_size(channel_.get())}});
    pollfd room{socket_, POLLOUT, 0};
    if (size == 0 || ::poll(&room, 1, 0) <= 0) return 0;
    const int count = libssh().ssh_channel_write(channel_.get(), bytes.data(), static_cast<std::uint32_t>(size));
    if (count < 0) throw Failure("{}", libssh().ssh_get_error(session_));
    return static_cast<std::size_t>(count);
  }

  bool read_some(std::string& out, std::string& errors) override {
    std::array<char, 65536> buffer{};
    // Reading one kind can take in packets of the other, which the socket then no longer shows.
    for (int quiet = 0, is_error = 1; quiet < 2; is_error = 1 - is_error) {
      const int count = libssh().ssh_channel_read_nonblocking(channel_.get(), buffer.data(), buffer.size(), is_error);
      if (count == SSH_ERROR) return false;
      if (count > 0) (is_error != 0 ? errors : out).append(buffer.data(), static_cast<std::size_t>(count));
      quiet = count > 0 ? 0 : quiet + 1;
    }
    return libssh().ssh_channel_is_eof(channel_.get()) == 0 && libssh().ssh_is_connected(session_) != 0;
  }

 private:
  ssh_session session_;
  int socket_;
  std::unique_ptr<ssh_channel_struct, void (*)(ssh_channel)> channel_;
};

class Session : public Connection {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() override {
    ::shutdown(socket(), SHUT_RDWR);
    libssh().ssh_free(session_);
    // Whether libssh has closed its descriptor depends on its version and on how the session ended.
    struct stat ours {};
    struct stat lent {};
    if (::fstat(socket(), &ours) == 0 && ::fstat(lent_, &lent) == 0 && ours.st_ino == lent.st_ino &&
        ours.st_dev == lent.st_dev)
      ::close(lent_);
  }

  void connect(const Settings& settings, const Attempt& attempt) {
    const HostKeys host_keys(settings);
    const auto mark = folder_.path() / "asked";
    if (settings.proxy.empty()) {
      direct_ = connect_to(settings, attempt);
    } else {
      proxy_.emplace(host::Command{.argv = settings.proxy, .set = host::askpass_variables(attempt.terminal, mark)});
    }
    attempt.on_socket(socket());
    lent_ = ::fcntl(socket(), F_DUPFD_CLOEXEC, 0);
    ::fcntl(lent_, F_SETFL, O_NONBLOCK);
    const bool reads_config = false;
    set(SSH_OPTIONS_PROCESS_CONFIG, &reads_config);
    set(SSH_OPTIONS_FD, &lent_);
    set(SSH_OPTIONS_HOST, "stint");  // A placeholder: the socket is already connected.
    set(SSH_OPTIONS_USER, settings.user.c_str());

    if (const auto algorithms = host_keys.algorithms(); !algorithms.empty())
      set(SSH_OPTIONS_HOSTKEYS, algorithms.c_str());
    set_patience(attempt.terminal.empty() || !proxy_ ? attempt.patience : kPatienceWithPerson);
    if (libssh().ssh_connect(session_) != SSH_OK) throw_handshake_error();
    host_keys.check(session_, attempt.terminal);
    if (!attempt.terminal.empty()) set_patience(kPatienceWithPerson);
    has_needed_person = authenticate(session_, settings, attempt) || host::stamp_of(mark);
  }

  std::unique_ptr<Stream> open_shell(Time patience) override {
    set_patience(patience);
    return std::make_unique<Channel>(session_, socket());
  }

 private:
  [[nodiscard]] int socket() const { return proxy_ ? proxy_->socket() : direct_.get(); }

  void set(ssh_options_e option, const void* value) {
    if (libssh().ssh_options_set(session_, option, value) != SSH_OK)
      throw Failure("libssh refuses a setting: {}", libssh().ssh_get_error(session_));
  }

  void set_patience(Time patience) {
    const long seconds = patience / kSecond;
    set(SSH_OPTIONS_TIMEOUT, &seconds);
  }

  [[noreturn]] void throw_handshake_error() {
    const auto said = proxy_ ? join(words(proxy_->errors(), "\r\n"), " ") : "";
    if (contains(said, "Permission denied") || contains(said, "authentication failures") ||
        host::stamp_of(folder_.path() / "asked"))
      throw Denied("its proxy did not get in: {}", said);
    if (contains(said, "Host key verification failed")) throw Untrusted("its proxy says: {}", said);
    throw Failure("{}", said.empty() ? libssh().ssh_get_error(session_) : said);
  }

  host::TemporaryFolder folder_;
  host::Descriptor direct_;
  std::optional<host::ConnectedCommand> proxy_;
  int lent_ = -1;
  ssh_session session_ = libssh().ssh_new();
};

}  // namespace

std::unique_ptr<Connection> log_in(const Login& login, const std::string& alias, const Attempt& attempt) {
  auto session = std::make_unique<Session>();
  session->connect(settings_for(login, alias, !attempt.terminal.empty()), attempt);
  return session;
}

}  // namespace stint::ssh
