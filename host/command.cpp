#include "host/command.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

#include "host/descriptor.hpp"
#include "host/machine.hpp"

namespace stint::host {
namespace {

using Clock = std::chrono::steady_clock;

Strings environment_for(const Command& command) {
  auto variables = environment();
  std::erase_if(variables, [&](const std::string& variable) {
    const auto starts_it = [&](std::string_view prefix) { return variable.starts_with(prefix); };
    const auto sets_it = [&](std::string_view other) { return starts_it(other.substr(0, other.find('=') + 1)); };
    return std::ranges::any_of(command.set, sets_it) ||
           (std::ranges::any_of(command.drop, starts_it) && std::ranges::none_of(command.keep, starts_it));
  });
  variables.insert(variables.end(), command.set.begin(), command.set.end());
  return variables;
}

std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns -1, with errno set, if the program could not start.
pid_t spawn(const Command& command, const std::array<int, 3>& streams, int flags) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd) posix_spawn_file_actions_adddup2(&actions, streams.at(fd), fd);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, static_cast<short>(flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  auto argv = command.argv;
  auto variables = environment_for(command);
  pid_t child = -1;
  const bool is_to_be_found = is_environment_replaced() && !contains(argv.at(0), "/");
  const auto program = (is_to_be_found ? find_program(argv[0]) : std::nullopt).value_or(argv.at(0));
  const int error = posix_spawnp(&child, program.c_str(), &actions, &attributes, pointers_to(argv).data(),
                                 pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return error == 0 ? child : -1;
}

// A socket, unlike a pipe, can be written without SIGPIPE when the reader has gone.
Pipe make_input_channel() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("make", "a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void feed(Descriptor& channel, std::string_view& input) {
  const auto sent = ::send(channel.get(), input.data(), input.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent > 0) input.remove_prefix(static_cast<std::size_t>(sent));
  if (input.empty() || (sent < 0 && errno != EAGAIN && errno != EINTR)) channel.close();
}

void drain(Descriptor& pipe, std::string& text) {
  std::array<char, 16384> buffer{};
  const auto count = pipe.read(buffer);
  text.append(buffer.data(), count);
  if (count == 0) pipe.close();
}

}  // namespace

CommandResult run_command(const Command& command) {
  auto in = make_input_channel();
  auto out = make_pipe();
  auto err = make_pipe();
  const pid_t child =
      spawn(command, {in.read_end.get(), out.write_end.get(), err.write_end.get()}, POSIX_SPAWN_SETPGROUP);
  if (child < 0) {
    const auto reason = std::generic_category().message(errno);
    return {.status = 127, .err = fmt::format("cannot run {}: {}", command.argv[0], reason)};
  }
  for (auto* end : {&in.read_end, &out.write_end, &err.write_end}) end->close();

  CommandResult result;
  std::string_view input = command.input;
  const auto started = Clock::now();
  const auto overdue = [&] {
    const auto waited = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - started);
    if (command.gives_way && is_time_to_give_way && !result.gave_way) result.gave_way = is_time_to_give_way(waited);
    return result.gave_way || (command.deadline && waited > *command.deadline);
  };
  while ((out.read_end.get() >= 0 || err.read_end.get() >= 0) && !overdue()) {
    std::array<pollfd, 3> watched{
        {{in.write_end.get(), POLLOUT, 0}, {out.read_end.get(), POLLIN, 0}, {err.read_end.get(), POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), 100) <= 0) continue;
    if (watched[0].revents != 0) feed(in.write_end, input);
    if (watched[1].revents != 0) drain(out.read_end, result.out);
    if (watched[2].revents != 0) drain(err.read_end, result.err);
  }
  in.write_end.close();

  for (auto pause = std::chrono::microseconds(50);; pause = std::min(pause * 2, std::chrono::microseconds(50'000))) {
    if (const auto status = reap(child)) {
      result.status = *status;
      return result;
    }
    if (overdue()) {
      result.timed_out = true;
      ::kill(-child, SIGKILL);
    }
    std::this_thread::sleep_for(pause);
  }
}

CommandResult stream_command(const Command& command, const std::function<void(std::string_view)>& on_output) {
  constexpr std::size_t kMostErrorBytes = 1U << 20U;
  auto in = make_input_channel();
  auto out = make_pipe();
  auto err = make_pipe();
  const pid_t child = spawn(command, {in.read_end.get(), out.write_end.get(), err.write_end.get()}, 0);
  if (child < 0) {
    const auto reason = std::generic_category().message(errno);
    return {.status = 127, .err = fmt::format("cannot run {}: {}", command.argv[0], reason)};
  }
  for (auto* end : {&in.read_end, &out.write_end, &err.write_end}) end->close();

  CommandResult result;
  std::string_view input = command.input;
  std::optional<int> status;
  while (out.read_end.get() >= 0 || err.read_end.get() >= 0) {
    std::array<pollfd, 3> watched{
        {{in.write_end.get(), POLLOUT, 0}, {out.read_end.get(), POLLIN, 0}, {err.read_end.get(), POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), 200) == 0) {
      // A daemon that the command left behind may hold the pipes open for ever.
      if (status) break;
      status = reap(child);
    }
    std::string piece;
    if (watched[0].revents != 0) feed(in.write_end, input);
    if (watched[1].revents != 0) drain(out.read_end, piece);
    if (watched[2].revents != 0) drain(err.read_end, result.err);
    if (result.err.size() > kMostErrorBytes) result.err.resize(kMostErrorBytes);
    if (!piece.empty()) on_output(piece);
  }
  in.write_end.close();
  int wait_status = 0;
  while (!status && ::waitpid(child, &wait_status, 0) < 0) {
    if (errno != EINTR) throw_errno("wait for", command.argv[0]);
  }
  result.status = status.value_or(shell_status(wait_status));
  return result;
}

pid_t start_command(const Command& command, const std::filesystem::path& log, Session session) {
  const Descriptor nothing("/dev/null", O_RDONLY);
  const auto output = log.empty() ? Descriptor(::dup(STDOUT_FILENO)) : Descriptor(log, O_WRONLY | O_CREAT | O_APPEND);
  const pid_t child =
      spawn(command, {nothing.get(), output.get(), output.get()}, session == Session::own ? POSIX_SPAWN_SETSID : 0);
  if (child < 0) throw_errno("run", command.argv[0]);
  return child;
}

ConnectedCommand::ConnectedCommand(const Command& command) {
  auto both_ways = make_input_channel();
  auto err = make_pipe();
  child_ =
      spawn(command, {both_ways.read_end.get(), both_ways.read_end.get(), err.write_end.get()}, POSIX_SPAWN_SETSID);
  if (child_ < 0) throw_errno("run", command.argv[0]);
  socket_ = std::move(both_ways.write_end);
  errors_ = std::move(err.read_end);
}

ConnectedCommand::~ConnectedCommand() {
  ::kill(-child_, SIGKILL);
  ::waitpid(child_, nullptr, 0);
}

std::string ConnectedCommand::errors() {
  std::string text;
  for (pollfd ready{errors_.get(), POLLIN, 0}; errors_.get() >= 0 && ::poll(&ready, 1, 0) > 0;) drain(errors_, text);
  return text;
}

std::optional<int> reap(pid_t child) {
  int status = 0;
  const pid_t ended = ::waitpid(child, &status, WNOHANG);
  if (ended < 0) throw_errno("wait for", "a child process");
  if (ended == 0) return std::nullopt;
  return shell_status(status);
}

int shell_status(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

}  // namespace stint::host
