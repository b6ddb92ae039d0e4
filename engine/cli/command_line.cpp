#include "engine/cli/command_line.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#if __has_include(<CLI/ExtraValidators.hpp>)  // Range and IsMember are there since CLI11 2.6.
#include <CLI/ExtraValidators.hpp>
#endif

#include "engine/cli/completion.hpp"
#include "engine/cli/man_page.hpp"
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

Parameter parameter_of(const CLI::Option& option) {
  Parameter parameter{.help = option.get_description(),
                      .is_required = option.get_required(),
                      .repeats = option.get_items_expected_max() > 1};
  for (const auto& name : option.get_snames()) parameter.flags.push_back("-" + name);
  for (const auto& name : option.get_lnames()) parameter.flags.push_back("--" + name);
  if (option.get_items_expected_max() == 0) return parameter;
  // CLI11 shows a choice's words only here, as ":{one,two}".
  const auto type = option.get_type_name();
  if (type.ends_with('}')) parameter.choices = words(type, ":{,}");
  if (parameter.flags.empty()) {
    parameter.value = option.get_name();
  } else {
    parameter.value = parameter.choices.empty() ? type : join(parameter.choices, "|");
  }
  return parameter;
}

Syntax syntax_of(const CLI::App& app) {
  Syntax syntax{app.get_name(), app.get_description(), app.get_footer()};
  for (const auto* option : app.get_options()) {
    auto parameter = parameter_of(*option);
    (parameter.flags.empty() ? syntax.arguments : syntax.options).push_back(std::move(parameter));
  }
  for (const auto* command : app.get_subcommands({})) syntax.commands.push_back(syntax_of(*command));
  return syntax;
}

}  // namespace

Command Command::add(const std::string& name, const std::string& summary, const std::string& more) {
  Command added(*app_->add_subcommand(name, summary)->footer(more), *chosen_);
  added.has_options_ = has_options_ && (only_.empty() || only_ == name);
  return added;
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
  if (has_options_) app_->add_option(name, value, help)->required()->type_name("");
  return *this;
}

Command& Command::optional_argument(const char* name, std::string& value, const char* help) {
  return option(name, "", value, help);
}

Command& Command::arguments(const char* name, Strings& values, const char* help) {
  if (has_options_) app_->add_option(name, values, help)->type_name("");
  return *this;
}

Command& Command::option(const char* name, const char* shown_as, std::string& value, const char* help) {
  if (has_options_) app_->add_option(name, value, help)->type_name(shown_as);
  return *this;
}

Command& Command::option(const char* name, const char* shown_as, Strings& values, const char* help) {
  if (has_options_) app_->add_option(name, values, help)->type_name(shown_as)->allow_extra_args(false);
  return *this;
}

Command& Command::number(const char* name, std::optional<int>& value, int lowest, const char* help) {
  if (has_options_)
    app_->add_option(name, value, help)->check(CLI::Range(lowest, 1'000'000'000).description(""))->type_name("N");
  return *this;
}

Command& Command::choice(const char* name, const Strings& choices, std::string& value, const char* help) {
  if (has_options_)
    app_->add_option(name, value, help)->check(CLI::IsMember(choices))->type_name("")->required(name[0] != '-');
  return *this;
}

Command& Command::flag(const char* name, bool& value, const char* help) {
  if (has_options_) app_->add_flag(name, value, help);
  return *this;
}

Command& Command::exclusive(const char* one, const char* other) {
  if (has_options_) app_->get_option(one)->excludes(other);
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
  const std::string_view first = argc > 1 ? argv[1] : "";
  Command top(app, chosen, first.starts_with('-') ? "" : first);
  define(top);
  // For the shells and the build, so they are not in the help.
  if (first == "--complete" || first == "--man-page") {
    const auto syntax = syntax_of(app);
    fmt::print("{}",
               first == "--complete" ? complete(syntax, {argv + 2, argv + argc}) : man_page(syntax, STINT_VERSION));
    return kDone;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return explain(app, error, std::string(first));
  }
  return chosen();
}

}  // namespace stint::cli
