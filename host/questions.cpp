#include "host/questions.hpp"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "host/descriptor.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"

namespace stint::host {
namespace {

constexpr const char* kNobody = "nobody";

pid_t terminal_lender() {
  return static_cast<pid_t>(parse_integer(environment_value("STINT_TERMINAL_LENDER")).value_or(::getpid()));
}

bool is_terminal_lent() { return ::kill(terminal_lender(), 0) == 0; }

Strings asking_this_program(const std::string& mark) {
  // Before 8.4, ssh uses such a program only if there is a display.
  const auto display = environment_value("DISPLAY");
  return {"SSH_ASKPASS=" + own_executable().string(), "SSH_ASKPASS_REQUIRE=force", "STINT_ASKPASS=" + mark,
          "DISPLAY=" + (display.empty() ? "none" : display)};
}

// To ssh, a program that fails has given an empty answer.
void end_asking_ssh() {
  std::fputs("Permission denied (it wants a password or a second factor, and nobody is at a terminal).\n", stderr);
  ::kill(::getppid(), SIGKILL);
}

}  // namespace

std::string terminal_path() {
  std::array<char, 256> name{};
  if (::ttyname_r(STDIN_FILENO, name.data(), name.size()) == 0) return name.data();
  return is_terminal_lent() ? environment_value("STINT_TERMINAL") : "";
}

Strings terminal_variables(const std::string& terminal) {
  return {"STINT_TERMINAL=" + terminal, fmt::format("STINT_TERMINAL_LENDER={}", terminal_lender())};
}

std::string ask_person(const std::string& terminal, const std::string& question, bool shows_answer) {
  const auto left = [] { return UserError("its question was not answered."); };
  if (!is_terminal_lent()) throw left();
  const Descriptor device(terminal, O_RDWR | O_NOCTTY);
  termios usual{};
  ::tcgetattr(device.get(), &usual);
  auto quiet = usual;
  if (!shows_answer) quiet.c_lflag &= ~static_cast<tcflag_t>(ECHO);
  ::tcsetattr(device.get(), TCSAFLUSH, &quiet);
  device.write(printable(question));
  for (pollfd typed{device.get(), POLLIN, 0}; ::poll(&typed, 1, 100) <= 0 && is_terminal_lent();) {
  }
  if (!is_terminal_lent()) {
    // The shell may have set the terminal up for itself by now.
    if (termios current{}; ::tcgetattr(device.get(), &current) == 0 && current.c_lflag == quiet.c_lflag)
      ::tcsetattr(device.get(), TCSANOW, &usual);
    throw left();
  }
  std::string answer;
  for (char c = 0; ::read(device.get(), &c, 1) == 1 && c != '\n';) answer += c;
  ::tcsetattr(device.get(), TCSANOW, &usual);
  if (!shows_answer) device.write("\n");
  return answer;
}

Strings askpass_variables(const std::string& terminal, const std::string& mark) {
  if (terminal.empty()) return unattended_variables();
  auto variables = asking_this_program(mark);
  for (auto& variable : terminal_variables(terminal)) variables.push_back(std::move(variable));
  return variables;
}

Strings unattended_variables() { return asking_this_program(kNobody); }

bool act_as_askpass(const Strings& arguments) {
  const auto mark = environment_value("STINT_ASKPASS");
  if (mark.empty() || arguments.size() != 1) return false;
  const bool is_about_host_key = contains(arguments[0], "(yes/no");
  if (mark == kNobody) {
    // An empty answer to these two declines, and reaches no host.
    if (!is_about_host_key && !arguments[0].starts_with("Enter passphrase for key")) end_asking_ssh();
    return true;
  }
  if (!is_about_host_key) write_file(mark, "", Durability::cached);
  try {
    std::puts(ask_person(terminal_path(), arguments[0], is_about_host_key).c_str());
  } catch (const std::runtime_error&) {
    end_asking_ssh();
  }
  return true;
}

}  // namespace stint::host
