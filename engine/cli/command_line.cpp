#include "engine/cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "engine/workflow/diagnostics.hpp"

namespace stint::cli {
namespace {

int explain(CLI::App& app, const CLI::ParseError& error, const std::string& first_word) {
  const auto chosen = app.get_subcommands();
  if (!chosen.empty()) throw UserError("{}. See `stint {} --help`.", error.what(), chosen[0]->get_name());
  if (first_word.empty()) {
    fmt::print(stderr, "{}", app.help());
    return kBadInput;
  }
  Strings names;
  for (const auto* command : app.get_subcommands({})) names.push_back(command->get_name());
  throw UserError("\"{}\" is no command. See `stint --help`.{}", first_word, workflow::suggestion(first_word, names));
}

}  // namespace

Command Command::add(const std::string& name, const std::string& summary, const std::string& more) {
  return {*app_->add_subcommand(name, summary)->footer(more), *chosen_};
}

Command Command::add_group(const std::string& name, const std::string& summary, const std::string& more) {
  auto group = add(name, summary, more);
  group.app_->require_subcommand(1);
  return group;
}

void Command::set_action(Action action) {
  app_->callback([chosen = chosen_, action = std::move(action)] { *chosen = action; });
}

Command& Command::argument(const char* name, std::string& value, const char* help) {
  app_->add_option(name, value, help)->required()->type_name("");
  return *this;
}

Command& Command::optional_argument(const char* name, std::string& value, const char* help) {
  return option(name, "", value, help);
}

Command& Command::arguments(const char* name, Strings& values, const char* help) {
  app_->add_option(name, values, help)->type_name("");
  return *this;
}

Command& Command::option(const char* name, const char* shown_as, std::string& value, const char* help) {
  app_->add_option(name, value, help)->type_name(shown_as);
  return *this;
}

Command& Command::option(const char* name, const char* shown_as, Strings& values, const char* help) {
  app_->add_option(name, values, help)->type_name(shown_as)->allow_extra_args(false);
  return *this;
}

Command& Command::number(const char* name, std::optional<int>& value, int lowest, const char* help) {
  app_->add_option(name, value, help)->check(CLI::Range(lowest, 1'000'000'000).description(""))->type_name("N");
  return *this;
}

Command& Command::choice(const char* name, const Strings& choices, std::string& value, const char* help) {
  app_->add_option(name, value, help)->check(CLI::IsMember(choices))->type_name("")->required(name[0] != '-');
  return *this;
}

Command& Command::flag(const char* name, bool& value, const char* help) {
  app_->add_flag(name, value, help);
  return *this;
}

Command& Command::exclusive(const char* one, const char* other) {
  app_->get_option(one)->excludes(other);
  return *this;
}

int run_command_line(int argc, char** argv, void (*define)(Command&)) {
  CLI::App app{"stint runs ensemble campaigns on Slurm, through timeouts and into the archive.", "stint"};
  app.set_version_flag("--version", "stint " STINT_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Exit status: 0 done, 1 the work failed, 2 bad usage or input.\n`stint COMMAND --help` says more about each "
      "command.");
  Action chosen;
  Command top(app, chosen);
  define(top);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return explain(app, error, argc > 1 ? argv[1] : "");
  }
  return chosen();
}

}  // namespace stint::cli
