#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/text.hpp"

namespace CLI {
class App;
}  // namespace CLI

namespace stint::cli {

inline constexpr int kDone = 0;
inline constexpr int kWorkFailed = 1;
inline constexpr int kBadInput = 2;

// Returns the exit status, or throws a UserError or a Failure.
using Action = std::function<int()>;

// One command's words and help. It keeps CLI11, which is slow to compile, to one file.
class Command {
 public:
  // Options take time to set up, so if `only` names one of its commands, the others get none.
  Command(CLI::App& app, Action& chosen, std::string_view only = {}) : app_(&app), chosen_(&chosen), only_(only) {}

  // `more` ends its help.
  Command add(const std::string& name, const std::string& summary, const std::string& more);
  // The same for a command that only has commands of its own.
  Command add_group(const std::string& name, const std::string& summary, const std::string& more);

  // Gives the arguments that `work` will be called with, for the options to fill.
  template <class Arguments, class Work>
  Arguments& does(Work work) {
    auto arguments = std::make_shared<Arguments>();
    set_action([arguments, work] { return work(*arguments); });
    return *arguments;
  }
  void set_action(Action action);

  Command& argument(const char* name, std::string& value, const char* help);
  Command& optional_argument(const char* name, std::string& value, const char* help);
  // All further words.
  Command& arguments(const char* name, Strings& values, const char* help);
  Command& option(const char* name, const char* shown_as, std::string& value, const char* help);
  // It may be repeated.
  Command& option(const char* name, const char* shown_as, Strings& values, const char* help);
  Command& number(const char* name, std::optional<int>& value, int lowest, const char* help);
  // An option, or a required argument if the name has no dash.
  Command& choice(const char* name, const Strings& choices, std::string& value, const char* help);
  Command& flag(const char* name, bool& value, const char* help);
  Command& json_flag(bool& value) { return flag("--json", value, "Print JSON"); }
  Command& exclusive(const char* one, const char* other);

 private:
  CLI::App* app_;
  Action* chosen_;
  std::string_view only_;
  bool has_options_ = true;
};

// Reads the command line, with the commands that `define` adds, and does what it asks.
int run_command_line(int argc, char** argv, void (*define)(Command&));

}  // namespace stint::cli
