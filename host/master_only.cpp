#include "host/master_only.hpp"

#include "host/command.hpp"

namespace stint::host {

Strings master_only_options(Strings ssh, const std::string& alias) {
  constexpr std::string_view kKey = "controlpath ";
  Strings options{"-oControlMaster=no", "-oProxyCommand=false"};
  // That proxy displaces ProxyJump, which is a part of %C since OpenSSH 9.6. So the socket is named outright.
  ssh.insert(ssh.end(), {"-G", "--", alias});
  for (const auto& line : words(run_command({.argv = ssh}).out, "\n")) {
    if (line.starts_with(kKey)) options.insert(options.end(), {"-S", replace_all(line.substr(kKey.size()), "%", "%%")});
  }
  return options;
}

}  // namespace stint::host
