#include "transfer/ssh.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "host/files.hpp"
#include "host/master_only.hpp"
#include "host/questions.hpp"

namespace stint::transfer {
namespace {

constexpr int kSshFailed = 255;
// Login scripts may print anything before and after ours.
constexpr std::string_view kBegin = "stint-output-begins";
constexpr std::string_view kEnd = "stint-output-ends";

host::CommandResult collect(Strings argv, std::string input = {}) {
  std::string out;
  auto result = host::stream_command({.argv = std::move(argv), .input = std::move(input)},
                                     [&](std::string_view piece) { out += piece; });
  result.out = std::move(out);
  return result;
}

Strings with(Strings argv, const Strings& more) {
  argv.insert(argv.end(), more.begin(), more.end());
  return argv;
}

}  // namespace

bool is_lasting_refusal(std::string_view errors) {
  constexpr std::array kSigns{"Permission denied (",
                              "Host key verification failed",
                              "authentication failures",
                              "Bad configuration",
                              "Name or service not known",
                              "command not found",
                              "rsync: not found",
                              "unknown option",
                              "No space left",
                              "quota exceeded"};
  return std::ranges::any_of(kSigns, [&](const char* sign) { return contains(errors, sign); });
}

host::CommandResult with_retries(const std::function<host::CommandResult()>& run,
                                 const std::function<bool(const host::CommandResult&)>& may_pass) {
  for (const int pause : {1, 2, 5, 15, 40, 120}) {
    auto result = run();
    if (result.ok() || !may_pass(result)) return result;
    fmt::print(stderr, "stint: the transfer broke off with status {}, and is tried again in {} s: {}\n", result.status,
               pause, split(trim(result.err), '\n').front());
    std::this_thread::sleep_for(std::chrono::seconds(pause));
  }
  return run();
}

Ssh::Ssh(const std::string& host, const std::string& config, bool only_master)
    : host_(replace_all(replace_all(host, "[", ""), "]", "")),
      ssh_{"ssh",
           "-T",
           "-x",
           "-oServerAliveInterval=30",
           "-oConnectTimeout=60",
           "-oClearAllForwardings=yes",
           "-oRemoteCommand=none"} {
  if (!config.empty()) ssh_.insert(ssh_.end(), {"-F", std::filesystem::absolute(config)});
  if (::isatty(STDIN_FILENO) == 0)
    ssh_ = with(with(with({"env"}, host::unattended_variables()), ssh_), {"-oBatchMode=yes"});
  if (only_master) ssh_ = with(ssh_, host::master_only_options(ssh_, host_));
  const auto settings = collect(with(ssh_, {"-G", host_}));
  if (!settings.ok()) throw UserError("ssh cannot be used for {}: {}", host_, trim(settings.err));
  // A master of the user's own may hold a second factor. A socket's path must be short, and ssh expands some signs.
  const auto socket = (folder_.path() / "s").string();
  owns_master_ = !contains(settings.out, "\ncontrolpath ") && socket.size() < 80 &&
                 socket.find_first_of(" \t\"'%$\\") == std::string::npos;
  if (owns_master_) ssh_ = with(ssh_, {"-oControlMaster=auto", "-oControlPersist=60", "-oControlPath=" + socket});

  const auto probe = run_script(":");
  if (probe.status == kSshFailed) {
    throw Failure("cannot log in to {}: {}\nSee that `ssh {}` works from here without a question.", host_,
                  trim(probe.err), host_);
  }
  has_shell_ = contains(probe.out, kEnd);
  is_rrsync_ = !has_shell_ && contains(probe.err, "SSH_ORIGINAL_COMMAND");
  is_chatty_ = has_shell_ && !probe.out.starts_with(kBegin);

  std::string wrapper = is_chatty_ ? "" : "exec ";
  for (const auto& word : ssh_) wrapper += shell_quote(word) + ' ';
  wrapper += "\"$@\"";
  // rsync would take a greeting for its protocol.
  if (is_chatty_) wrapper += fmt::format(" | {{ while read -r l; do case $l in *{}) exec cat; esac; done; }}", kBegin);
  host::write_file(folder_.path() / "ssh", wrapper + '\n', host::Durability::cached);
}

Ssh::~Ssh() {
  try {
    if (owns_master_) collect(with(ssh_, {"-O", "exit", host_}));
  } catch (const std::exception&) {  // The master ends by itself once it has been idle for a minute.
  }
}

host::CommandResult Ssh::run_script(const std::string& script) {
  // The login shell, which may be csh, sees no user's text. As a function, a script that is cut short does not run.
  return collect(with(ssh_, {host_, "sh"}), fmt::format("main() {{\n{}\n}}\nLC_ALL=C; export LC_ALL; unset CDPATH\n"
                                                        "echo {}; (main) </dev/null && echo {}\n",
                                                        script, kBegin, kEnd));
}

std::string Ssh::run(const std::string& script, std::string_view purpose) {
  auto result = with_retries(
      [&] { return run_script(script); },
      [](const host::CommandResult& failed) { return failed.status > 128 && !is_lasting_refusal(failed.err); });
  const auto begin = result.out.find(kBegin);
  const auto end = result.out.rfind(kEnd);
  if (!result.ok() || begin == std::string::npos || end == std::string::npos)
    throw Failure("cannot {} on {}: {}", purpose, host_, trim(result.err));
  result.out.erase(end).erase(0, begin + kBegin.size() + 1);
  return std::move(result.out);
}

Strings Ssh::rsync_options() const {
  Strings options{fmt::format("--rsh=sh '{}'", replace_all((folder_.path() / "ssh").string(), "'", "''")),
                  "--timeout=1800"};
  // Keeps paths from the remote shell. rrsync refuses it, so paths on such a host must be plain.
  if (has_shell_) options.emplace_back("-s");
  if (is_chatty_) options = with(options, {"--blocking-io", fmt::format("--rsync-path=echo {}; rsync", kBegin)});
  return options;
}

std::unique_lock<std::mutex> Ssh::take_turn() {
  return has_shell_ ? std::unique_lock<std::mutex>() : std::unique_lock(turn_);
}

}  // namespace stint::transfer
