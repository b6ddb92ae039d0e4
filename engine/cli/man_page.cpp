#include "engine/cli/man_page.hpp"

#include <fmt/core.h>

namespace stint::cli {
namespace {

constexpr std::string_view kManPage = R"(.TH STINT 1 "" "stint {version}" "User Commands"
.nh
.ad l
.SH NAME
stint \- run ensemble campaigns on Slurm
.SH SYNOPSIS
.B stint
.I COMMAND
\&[\fIOPTION\fR]... [\fIARGUMENT\fR]...
.SH DESCRIPTION
{summary}
{more}.SH OPTIONS
{options}.SH COMMANDS
{commands}.SH SEE ALSO
.BR sbatch (1),
.BR squeue (1),
and the manual in
.I share/doc/stint
of the installation.
)";

// Text that can be copied into a shell as it is shown, and that roff never takes for a request.
std::string roff(std::string_view text) {
  std::string result = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': result += "\\e"; break;
      case '-': result += "\\-"; break;
      case '\'': result += "\\(aq"; break;
      case '`': result += "\\(ga"; break;
      default: result += c;
    }
  }
  return result;
}

std::string roff_paragraphs(std::string_view text) {
  std::string result;
  for (const auto& line : words(text, "\n")) result += fmt::format(".PP\n{}\n", roff(line));
  return result;
}

std::string roff_entry(const Parameter& parameter) {
  Strings head;
  if (!parameter.flags.empty()) head.push_back(fmt::format("\\fB{}\\fR", roff(join(parameter.flags, ", "))));
  if (!parameter.value.empty()) head.push_back(fmt::format("\\fI{}\\fR", roff(parameter.value)));
  const bool lists_choices = parameter.flags.empty() && !parameter.choices.empty();
  return fmt::format(".TP\n{}\n{}\n", join(head, " "),
                     roff(parameter.help + (lists_choices ? ": " + join(parameter.choices, ", ") : "")));
}

std::string roff_section(const Syntax& command, const std::string& before) {
  const auto called = before + " " + command.name;
  auto usage = called + (command.commands.empty() ? "" : " COMMAND");
  std::string entries;
  for (const auto& argument : command.arguments) {
    usage += argument.is_required ? " " + argument.value : " [" + argument.value + "]";
    usage += argument.repeats ? "..." : "";
    entries += roff_entry(argument);
  }
  for (const auto& option : command.options) {
    if (option.flags.back() != "--help") entries += roff_entry(option);
  }
  auto section =
      fmt::format(".SS \"{}\"\n{}.\n{}{}", roff(usage), roff(command.summary), entries, roff_paragraphs(command.more));
  for (const auto& inner : command.commands) section += roff_section(inner, called);
  return section;
}

}  // namespace

std::string man_page(const Syntax& stint, std::string_view version) {
  std::string options;
  std::string commands;
  for (const auto& option : stint.options) options += roff_entry(option);
  for (const auto& command : stint.commands) commands += roff_section(command, stint.name);
  return fmt::format(kManPage, fmt::arg("version", version), fmt::arg("summary", roff(stint.summary)),
                     fmt::arg("more", roff_paragraphs(stint.more)), fmt::arg("options", options),
                     fmt::arg("commands", commands));
}

}  // namespace stint::cli
