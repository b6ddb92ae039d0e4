#include "host/ssh/settings.hpp"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/error.hpp"
#include "host/command.hpp"
#include "host/machine.hpp"

namespace stint::ssh {
namespace {

// As for ssh, HOME does not count.
std::string home_folder() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> buffer{};
  ::getpwuid_r(::getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_dir : host::environment_value("HOME");
}

std::string with_tokens(const std::string& text, const Settings& settings) {
  const std::map<char, std::string> tokens{{'%', "%"},
                                           {'h', settings.host},
                                           {'p', settings.port},
                                           {'r', settings.user},
                                           {'n', settings.alias},
                                           {'d', home_folder()},
                                           {'u', host::user_name()},
                                           {'l', host::host_name()},
                                           {'L', split(host::host_name(), '.')[0]},
                                           {'k', settings.key_alias},
                                           {'i', std::to_string(::getuid())}};
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_token = text[at] == '%' && tokens.contains(text[at + 1]);
    result += is_token ? tokens.at(text[++at]) : text.substr(at, 1);
  }
  return result;
}

std::string with_variables(std::string text) {
  for (auto at = text.find("${"); at != std::string::npos && contains(text.substr(at), "}"); at = text.find("${", at)) {
    const auto end = text.find('}', at);
    const auto value = replace_all(host::environment_value(text.substr(at + 2, end - at - 2).c_str()), "%", "%%");
    text.replace(at, end + 1 - at, value);
    at += value.size();
  }
  return text;
}

Strings paths_of(const Strings& texts, const Settings& settings) {
  Strings paths;
  for (const auto& text : texts) {
    if (text != "none")
      paths.push_back(with_tokens(with_variables(text.starts_with("~/") ? "%d" + text.substr(1) : text), settings));
  }
  return paths;
}

Strings jump_command(const Login& login, const std::string& hops, const Settings& settings, bool is_attended) {
  auto argv = ssh_command({.ssh_config = login.ssh_config});
  const auto last = hops.rfind(',');
  if (last != std::string::npos) argv.push_back("-J" + hops.substr(0, last));
  if (!is_attended) argv.emplace_back("-oBatchMode=yes");
  argv.insert(argv.end(),
              {"-W", fmt::format("[{}]:{}", settings.host, settings.port), "ssh://" + hops.substr(last + 1)});
  return argv;
}

}  // namespace

Strings ssh_command(const Login& login) {
  Strings argv{"ssh"};
  if (!login.ssh_config.empty()) argv.push_back("-F" + login.ssh_config);
  if (!login.user.empty()) argv.push_back("-l" + login.user);
  return argv;
}

Settings settings_for(const Login& login, const std::string& alias, bool is_attended) {
  auto argv = ssh_command(login);
  argv.insert(argv.end(), {"-G", "--", alias});
  const auto answer = host::run_command({.argv = argv});
  if (!answer.ok()) throw UserError("ssh cannot say how to reach {}: {}", alias, trim(answer.err));
  std::map<std::string, Strings> all;
  for (const auto& line : words(answer.out, "\n"))
    all[line.substr(0, line.find(' '))].push_back(line.substr(line.find(' ') + 1));
  const auto one = [&](const char* key) { return all[key].empty() || all[key][0] == "none" ? "" : all[key][0]; };

  Settings settings{.alias = alias,
                    .host = one("hostname"),
                    .port = one("port"),
                    .user = one("user"),
                    .key_name = one("hostkeyalias"),
                    .only_identities = one("identitiesonly") == "yes"};
  settings.key_alias = settings.key_name.empty() ? alias : settings.key_name;
  if (settings.key_name.empty())
    settings.key_name = settings.port == "22" ? settings.host : fmt::format("[{}]:{}", settings.host, settings.port);
  settings.user_known_hosts = paths_of(words(one("userknownhostsfile")), settings);
  settings.global_known_hosts = paths_of(words(one("globalknownhostsfile")), settings);
  settings.identities = paths_of(all["identityfile"], settings);
  settings.certificates = paths_of(all["certificatefile"], settings);
  const auto agent = one("identityagent");
  settings.agent = all["identityagent"].empty() || agent == "SSH_AUTH_SOCK" ? host::environment_value("SSH_AUTH_SOCK")
                   : agent.starts_with('$') ? host::environment_value(std::string(trim(agent, "${}")).c_str())
                                            : paths_of({agent}, settings).at(0);
  if (!one("proxycommand").empty())
    settings.proxy = {"/bin/sh", "-c", "exec " + with_tokens(one("proxycommand"), settings)};
  if (!one("proxyjump").empty()) settings.proxy = jump_command(login, one("proxyjump"), settings, is_attended);
  return settings;
}

}  // namespace stint::ssh
