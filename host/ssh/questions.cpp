#include "host/ssh/questions.hpp"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "host/descriptor.hpp"
#include "host/files.hpp"
#include "host/machine.hpp"

namespace stint::ssh {

std::string terminal_path() {
  std::array<char, 256> name{};
  if (::ttyname_r(STDIN_FILENO, name.data(), name.size()) == 0) return name.data();
  return host::environment_value("STINT_TERMINAL");
}

std::string terminal_variable(const std::string& terminal) { return "STINT_TERMINAL=" + terminal; }

std::string ask_person(const std::string& terminal, const std::string& question, bool shows_answer) {
  const host::Descriptor device(terminal, O_RDWR | O_NOCTTY);
  termios usual{};
  ::tcgetattr(device.get(), &usual);
  auto quiet = usual;
  if (!shows_answer) quiet.c_lflag &= ~static_cast<tcflag_t>(ECHO);
  ::tcsetattr(device.get(), TCSAFLUSH, &quiet);
  device.write(printable(question));
  std::string answer;
  for (char c = 0; ::read(device.get(), &c, 1) == 1 && c != '\n';) answer += c;
  ::tcsetattr(device.get(), TCSANOW, &usual);
  if (!shows_answer) device.write("\n");
  return answer;
}

Strings askpass_variables(const std::string& terminal, const std::string& mark) {
  if (terminal.empty()) return {"SSH_ASKPASS_REQUIRE=never"};
  return {"SSH_ASKPASS=" + host::own_executable().string(), "SSH_ASKPASS_REQUIRE=force", "STINT_ASKPASS=" + mark,
          terminal_variable(terminal)};
}

bool act_as_askpass(const Strings& arguments) {
  const auto mark = host::environment_value("STINT_ASKPASS");
  if (mark.empty() || arguments.size() != 1) return false;
  const bool is_about_host_key = contains(arguments[0], "(yes/no");
  if (!is_about_host_key) host::write_file(mark, "", host::Durability::cached);
  std::puts(ask_person(terminal_path(), arguments[0], is_about_host_key).c_str());
  return true;
}

}  // namespace stint::ssh
