#include "engine/remote/link.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "engine/remote/start_script.hpp"

namespace stint::remote {
namespace {

// A login that took a second factor is worth waiting for.
constexpr Time kPatienceWithLogin = 900 * kSecond;
// Start-up files may load modules from a slow file system.
constexpr Time kPatienceWithShell = 90 * kSecond;
constexpr Time kLongestPause = 60 * kSecond;

}  // namespace

Link::Link(LinkOptions options) : options_(std::move(options)), wake_(host::make_pipe(O_NONBLOCK)) {
  thread_ = std::thread([this] {
    // Signals are the main thread's, and a write to a closed socket must only fail.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    keep_up();
    connection_.reset();
  });
}

Link::~Link() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    ::shutdown(socket_.get(), SHUT_RDWR);
  }
  wake();
  thread_.join();
}

void Link::wake() { std::ignore = ::write(wake_.write_end.get(), "", 1); }

void Link::send(int session, Json message) {
  const auto bytes = host::frame(std::move(message));
  const std::scoped_lock lock(mutex_);
  if (session == session_) outgoing_ += bytes;
  wake();
}

void Link::restart_session() {
  must_restart_ = true;
  wake();
}

void Link::post(Event event) {
  const std::scoped_lock lock(mutex_);
  if (event.trouble || !event.host.empty()) session_ = event.session;
  if (event.trouble) outgoing_.clear();
  events_.push_back(std::move(event));
  has_event_.notify_all();
}

std::optional<Link::Event> Link::next_event(Time patience) {
  std::unique_lock lock(mutex_);
  if (events_.empty() && (patience == 0 || !has_event_.wait_for(lock, std::chrono::milliseconds(patience),
                                                                [&] { return !events_.empty(); })))
    return std::nullopt;
  auto event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Link::pause(Time span) {
  for (const auto until = host::now() + span; !is_stopping_ && host::now() < until;)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

void Link::keep_up() {
  for (Time wait = 0; !is_stopping_; pause(wait)) {
    Trouble trouble;
    const bool is_new_login = !connection_;
    const bool is_precious = connection_ && connection_->has_needed_person;
    const auto begun = host::now();
    has_served_ = false;
    std::unique_ptr<ssh::Stream> stream;
    try {
      if (is_new_login) log_in();
      stream = connection_->open_shell(is_precious ? kPatienceWithLogin : options_.patience);
      serve(*stream);
    } catch (const ssh::Denied& error) {
      trouble = {Trouble::Kind::person, error.what()};
    } catch (const ssh::Untrusted& error) {
      trouble = {Trouble::Kind::setup, error.what()};
    } catch (const UserError& error) {
      trouble = {Trouble::Kind::setup, error.what()};
    } catch (const std::exception& error) {
      trouble.why = error.what();
    }
    const bool needs_person = connection_ && connection_->has_needed_person;
    if (needs_person && !stream)
      trouble = {Trouble::Kind::person,
                 "its connection has dropped, and a new login needs a password or a second factor."};
    post({.trouble = trouble});
    // A login node may be up and still be of no use.
    const bool keeps_login = stream && (has_served_ || needs_person);
    stream.reset();
    if (!keeps_login && connection_) host_ = (host_ + 1) % options_.login.hosts.size();
    if (!keeps_login) connection_.reset();
    if (trouble.kind == Trouble::Kind::person) return;
    const bool was_steady = has_served_ && host::now() - begun > options_.patience;
    wait = was_steady ? 0 : std::clamp<Time>(wait * 2, kSecond / 2, std::min(kLongestPause, options_.patience * 2));
  }
}

void Link::log_in() {
  const auto& hosts = options_.login.hosts;
  const auto keep_socket = [this](int socket) {
    const std::scoped_lock lock(mutex_);
    socket_ = host::Descriptor(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    if (is_stopping_) ::shutdown(socket, SHUT_RDWR);
  };
  const ssh::Attempt attempt{std::exchange(options_.terminal, {}), options_.patience, unlocked_keys_, keep_socket,
                             is_stopping_};
  Strings reasons;
  bool is_untrusted = false;
  for (; reasons.size() < hosts.size() && !is_stopping_; host_ = (host_ + 1) % hosts.size()) {
    const auto& alias = hosts[host_];
    if (refusing_hosts_.contains(host_)) {
      reasons.push_back(alias + ": it has refused the login");
      continue;
    }
    try {
      connection_ = options_.login.uses_master ? ssh::join_master(options_.login, alias)
                                               : ssh::log_in(options_.login, alias, attempt);
      return;
    } catch (const ssh::NoKey& error) {
      refusing_hosts_.insert(host_);
      reasons.push_back(fmt::format("{}: {}", alias, error.what()));
      if (refusing_hosts_.size() == hosts.size()) throw ssh::Denied("{}", join(reasons, "; "));
    } catch (const ssh::Denied& error) {
      throw ssh::Denied("{}: {}", alias, error.what());
    } catch (const Failure& error) {
      is_untrusted = is_untrusted || dynamic_cast<const ssh::Untrusted*>(&error) != nullptr;
      reasons.push_back(fmt::format("{}: {}", alias, error.what()));
    }
  }
  if (is_untrusted) throw ssh::Untrusted("{}", join(reasons, "; "));
  throw Failure("{}", join(reasons, "; "));
}

// Returns whether the runner has just said hello.
bool Link::hear(const Json& message) {
  if (message.contains("wants_runner")) {
    const auto runner = host::read_file(options_.runner).value_or("");
    const std::scoped_lock lock(mutex_);
    outgoing_ += runner;
  }
  if (message.contains("refusal")) throw UserError("{}", message["refusal"].get<std::string>());
  if (message.contains("broken")) throw Failure("{}", message["broken"].get<std::string>());
  if (message.contains("hello"))
    post({.session = ++sessions_,
          .host = options_.login.hosts[host_],
          .has_needed_person = connection_->has_needed_person,
          .has_unlocked_key = !unlocked_keys_.empty()});
  if (message.contains("news")) post({.session = sessions_, .message = message["news"]});
  has_served_ = has_served_ || (message.contains("news") && message["news"].contains("answer"));
  return message.contains("hello");
}

void Link::serve(ssh::Stream& stream) {
  must_restart_ = false;
  host::Frames frames;
  std::string errors;
  auto unsent = start_script(options_);
  std::size_t sent = 0;
  bool has_begun = false;
  for (auto heard = host::now(); !is_stopping_ && !must_restart_;) {
    std::array<char, 4096> drained{};
    std::ignore = ::read(wake_.read_end.get(), drained.data(), drained.size());
    if (sent == unsent.size()) {
      const std::scoped_lock lock(mutex_);
      unsent = std::exchange(outgoing_, {});
      sent = 0;
    }
    const auto written = sent < unsent.size() ? stream.write_some(std::string_view(unsent).substr(sent)) : 0;
    sent += written;
    std::string bytes;
    const bool goes_on = stream.read_some(bytes, errors);
    errors.erase(0, errors.size() - std::min<std::size_t>(errors.size(), 1000));
    frames.add(bytes);
    while (const auto message = frames.next()) {
      has_begun = hear(*message) || has_begun;
      if (message->contains("failed"))
        throw UserError("{}", start_failure(options_, (*message)["failed"], frames.chatter + errors));
      if (message->contains("begins")) frames.chatter.clear();
    }
    if (!goes_on)
      throw Failure("the connection was closed{}{}", has_begun || errors.empty() ? "" : ": ",
                    has_begun ? "" : join(words(errors), " "));
    if (!bytes.empty() || (written > 0 && !has_begun)) heard = host::now();
    const auto patience = has_begun ? options_.patience : kPatienceWithShell;
    if (host::now() - heard > patience) throw Failure("it has not answered for {}", spoken_duration(patience));
    std::array<pollfd, 2> watched{{{stream.descriptor(), POLLIN, 0}, {wake_.read_end.get(), POLLIN, 0}}};
    if (written == 0 && bytes.empty()) ::poll(watched.data(), watched.size(), sent < unsent.size() ? 5 : 1000);
  }
  throw Failure("its session is being started again");
}

}  // namespace stint::remote
