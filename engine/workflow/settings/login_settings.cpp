#include "engine/workflow/settings/login_settings.hpp"

#include <algorithm>
#include <cctype>

#include "engine/workflow/settings/values.hpp"

namespace stint::workflow {
namespace {

// They reach ssh, rsync and a ProxyCommand's shell.
void check_login_name(const std::string& name, const Node& written, Diagnostics& diagnostics) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '@';
  };
  if (!name.starts_with('-') && std::ranges::all_of(name, is_plain)) return;
  diagnostics.add(
      Severity::unrunnable, written.where,
      "{} is \"{}\". Use letters, digits and .-_ only; a port or an IPv6 address belongs in ssh's configuration.",
      written.key, printable(name));
}

}  // namespace

Login read_login(Scope& scope) {
  auto& diagnostics = scope.diagnostics;
  const auto* host = scope.of_platform("HOST");
  if (host == nullptr || lower(host->text) == "localhost") return {};
  const auto text = [&](std::string_view key) { return read_text(scope.of_platform(key), diagnostics).value_or(""); };
  Login login{words_of(*host, ", \t"), text("USER"), text("SSH_CONFIG"),
              read_boolean(scope.of_platform("SSH_MASTER"), diagnostics).value_or(false), text("STINT_PATH")};
  const bool adds_project = read_switch(scope.of_platform("ADD_PROJECT_TO_HOST"), diagnostics).value_or(false);
  for (auto& name : login.hosts) {
    if (adds_project) name += "-" + text("PROJECT");
    check_login_name(name, *host, diagnostics);
  }
  if (!login.user.empty()) check_login_name(login.user, *scope.of_platform("USER"), diagnostics);
  if (!text("SCRATCH_DIR").starts_with('/')) {
    diagnostics.add(
        Severity::unrunnable, host->where,
        "{} is another machine, so stint must know where to work there. Give it a SCRATCH_DIR, as a whole path.",
        scope.platform_name());
  }
  if (login.ssh_config.starts_with('~'))
    diagnostics.error(scope.of_platform("SSH_CONFIG")->where,
                      "no shell reads this path, so ~ stays as it is. Write the whole path.");
  const auto& workflow = scope.workflow.source.workflow;
  if (!login.ssh_config.empty())
    login.ssh_config =
        ((std::filesystem::is_directory(workflow) ? workflow : workflow.parent_path()) / login.ssh_config)
            .lexically_normal();
  return login;
}

}  // namespace stint::workflow
