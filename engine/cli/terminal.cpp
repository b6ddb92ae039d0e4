#include "engine/cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/error.hpp"
#include "host/machine.hpp"

namespace stint::cli {

report::Screen output_screen() {
  report::Screen screen;
  const bool is_terminal = ::isatty(STDOUT_FILENO) != 0;
  if (winsize size{}; is_terminal && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    screen = {size.ws_col, size.ws_row};
  screen.columns = static_cast<int>(
      std::clamp<std::int64_t>(parse_integer(host::environment_value("COLUMNS")).value_or(screen.columns), 20, 1000));
  screen.has_colour =
      is_terminal && host::environment_value("NO_COLOR").empty() && host::environment_value("TERM") != "dumb";
  return screen;
}

bool can_ask() { return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDERR_FILENO) != 0; }

bool ask(const std::string& question) {
  std::fflush(stdout);
  fmt::print(stderr, "{} [y/N] ", question);
  std::string reply;
  std::getline(std::cin, reply);
  reply = lower(trim(reply));
  return reply == "y" || reply == "yes";
}

void print_now(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw Failure("the output could not be written.");
}

}  // namespace stint::cli
